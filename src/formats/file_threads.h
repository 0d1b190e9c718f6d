#pragma once

#include <cstddef>
#include <functional>

namespace batchmill {

/// Calls `work` with each number from `begin` up to `end`: on many threads for `remote` files,
/// which wait for a network, and else on `local_threads`. Its error is that of the lowest number,
/// and its warnings come on the caller's thread, in order.
void for_each_file(std::size_t begin, std::size_t end, bool remote,
                   const std::function<void(std::size_t)>& work, int local_threads = 1);

}  // namespace batchmill
