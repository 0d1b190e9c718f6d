#include "containers/hdf5/misses.h"

#include <algorithm>
#include <deque>

#include "containers/hdf5/library.h"
#include "core/executor.h"
#include "io/block_cache.h"

namespace batchmill::hdf5 {
namespace {

constexpr int kFetchesAtOnce = 32;
// libhdf5 calls the heap of strings raw data too, and reads it in pieces of up to this size.
constexpr int64_t kMostHeapBytes = 64 * kKiB;

struct Fetch {
  SourcePtr source;
  ByteRange range;
  bool is_payload = false;
  std::vector<std::byte> bytes;

  bool covers(const SourcePtr& other, ByteRange wanted) const {
    return source == other && range.address <= wanted.address && wanted.end() <= range.end();
  }

  void run() {
    bytes.resize(range.size);
    source->read(range.address, bytes);
    if (!is_payload) add_to_cache(source, range.address, bytes);
  }

  void copy(int64_t offset, std::span<std::byte> out) const {
    std::copy_n(bytes.data() + (offset - range.address), out.size(), out.data());
  }
};

// What was fetched is kept until the call has succeeded, so each run gets further than the last
// whatever the cache evicts.
struct Call {
  std::deque<Fetch> fetches;
  size_t fetched = 0;
  size_t misses = 0;
};

thread_local Call* current = nullptr;

// Whether a run of `work` had all its bytes.
bool run_once(Call& call, const std::function<void()>& work) {
  const Lock lock;
  call.misses = 0;
  current = &call;
  try {
    work();
  } catch (...) {
    current = nullptr;
    if (call.misses == 0) throw;
  }
  current = nullptr;
  return call.misses == 0;
}

}  // namespace

void repeat_locked(const std::function<void()>& work) {
  if (Lock::is_held()) return work();
  for (Call call; !run_once(call, work); call.fetched = call.fetches.size()) {
    parallel_for(static_cast<int64_t>(call.fetches.size() - call.fetched), kFetchesAtOnce,
                 [&](int64_t i) { call.fetches[call.fetched + i].run(); });
  }
}

size_t misses_so_far() { return current ? current->misses : 0; }

bool read_remote(const SourcePtr& source, int64_t offset, std::span<std::byte> out, bool is_raw) {
  if (read_from_cache(*source, offset, out)) return true;
  const ByteRange wanted{offset, std::ssize(out)};
  for (size_t i = 0; current && i < current->fetches.size(); ++i) {
    if (!current->fetches[i].covers(source, wanted)) continue;
    if (i < current->fetched) {
      current->fetches[i].copy(offset, out);
    } else {
      ++current->misses;
    }
    return i < current->fetched;
  }
  const bool is_payload = is_raw && wanted.size > kMostHeapBytes;
  Fetch fetch{source, is_payload ? wanted : blocks_to_fetch(*source, wanted), is_payload};
  if (current) {
    current->fetches.push_back(std::move(fetch));
    ++current->misses;
    return false;
  }
  fetch.run();
  fetch.copy(offset, out);
  return true;
}

}  // namespace batchmill::hdf5
