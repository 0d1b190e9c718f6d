#include "codec/pickle.h"
#include "fuzz.h"

namespace batchmill::fuzz {
namespace {

void walk(const pickle::Value& value) {
  if (const auto* numpy = value.as<pickle::NumPy>()) touch(numpy->array);
  if (const auto* list = value.as<pickle::List>()) {
    for (const pickle::Value& item : list->items) walk(item);
  }
  if (const auto* dict = value.as<pickle::Dict>()) {
    require(dict->entries.size() % 2 == 0);
    for (const pickle::Value& entry : dict->entries) walk(entry);
  }
}

}  // namespace

bool try_input(Input input) try {
  walk(pickle::parse(input));
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
