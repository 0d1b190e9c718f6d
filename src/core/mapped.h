#pragma once

#include <functional>
#include <type_traits>
#include <vector>

namespace batchmill {

/// What `make`, a function or a member, gives for each of `items`, in order.
template <class Items, class Make>
auto mapped(const Items& items, const Make& make) {
  std::vector<std::decay_t<decltype(std::invoke(make, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(make, item));
  return results;
}

}  // namespace batchmill
