#include <array>

#include "formats/archives/cifar.h"
#include "fuzz.h"

namespace batchmill::fuzz {
namespace {

void check(const CifarBatch& batch) {
  touch(batch.images);
  for (const auto& labels : batch.labels) {
    require(std::ssize(labels) * kCifarImageBytes == batch.images.size());
  }
}

}  // namespace

// The first byte says which of CIFAR's files the rest is.
bool try_input(Input input) try {
  switch (const int64_t kind = take(input, 1) % 5) {
    case 0:
      check(parse_cifar_pickle(input, std::array<std::string_view, 1>{"labels"}));
      break;
    case 1:
    case 2:
      check(parse_cifar_records(input, kind));
      break;
    case 3:
      parse_cifar_meta(input, "label_names");
      break;
    default:
      parse_cifar_names(input);
  }
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
