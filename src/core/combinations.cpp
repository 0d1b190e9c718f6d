#include "core/combinations.h"

#include <unordered_map>

#include "core/host.h"

namespace batchmill {

void Combinations::add(const Classes& field) {
  std::unordered_map<int64_t, int64_t> met;
  PackedIntegers codes;
  for (int64_t row = 0; row < field.rows(); ++row) {
    if (row % kMiB == 0) check_interrupt();
    const int64_t pair = of(row) * std::ssize(field.sizes()) + field.of(row);
    codes.push_back(met.try_emplace(pair, std::ssize(met)).first->second);
  }
  codes_ = std::move(codes);
  count_ = std::ssize(met);
}

}  // namespace batchmill
