#pragma once

#include <functional>
#include <optional>
#include <type_traits>

#include "batchmill/byte_source.h"
#include "core/base.h"

/// Keeps waits for a network out of the library's lock. The driver notes the remote bytes that it
/// lacks and fails the call; they are fetched together with the lock released, and the call is
/// repeated.
namespace batchmill::hdf5 {

/// Runs `work` under a Lock, as often as it takes to run it without a miss. Whatever a run that
/// missed returned or threw is dropped, so `work` must leave nothing behind that a repeat would not
/// replace. Inside a plain Lock, misses are fetched on the spot.
void repeat_locked(const std::function<void()>& work);

/// The same, with the result of the last run.
template <class Work>
auto locked(const Work& work) {
  if constexpr (std::is_void_v<decltype(work())>) {
    repeat_locked(work);
  } else {
    std::optional<decltype(work())> result;
    repeat_locked([&] { result.emplace(work()); });
    return *std::move(result);
  }
}

/// `naming` inside `locked`.
template <class Where, class Work>
auto locked_naming(const Where& where, const Work& work) {
  return locked([&] { return naming(where, work); });
}

/// How many reads have missed in the current run of `locked` on this thread.
size_t misses_so_far();

/// For the driver: fills `out` from a remote source, or notes a miss and returns false.
bool read_remote(const SourcePtr& source, int64_t offset, std::span<std::byte> out, bool is_raw);

}  // namespace batchmill::hdf5
