#include <algorithm>
#include <memory>
#include <type_traits>

#include "chunked/stored_array.h"
#include "codec/codecs.h"
#include "containers/hdf5/library.h"

namespace batchmill::hdf5 {
namespace {

// libhdf5 does not tell a filter the decoded size, so this tries ever larger buffers.
template <auto decode>
size_t run_filter(unsigned flags, [[maybe_unused]] size_t count,
                  [[maybe_unused]] const unsigned* parameters, size_t bytes, size_t* capacity,
                  void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  const codec::Input in(static_cast<const std::byte*>(*buffer), bytes);
  for (size_t room = std::max<size_t>(8 * bytes, kMiB);; room *= 8) {
    room = std::min<size_t>(room, kMostChunkBytes);
    std::unique_ptr<void, decltype(&H5free_memory)> out(H5allocate_memory(room, false),
                                                        H5free_memory);
    if (!out) return 0;
    try {
      const codec::Output plain(static_cast<std::byte*>(out.get()), room);
      int64_t size = 0;
      if constexpr (std::is_invocable_v<decltype(decode), codec::Input, codec::Output>) {
        size = decode(in, plain);
      } else {
        size = decode({parameters, count}, in, plain);
      }
      H5free_memory(std::exchange(*buffer, out.release()));
      *capacity = room;
      return size;
    } catch (...) {
      if (room < kMostChunkBytes) continue;
      defer(std::current_exception());
      return 0;
    }
  }
}

void register_filter(H5Z_filter_t id, const char* name, H5Z_func_t run) {
  if (H5Zfilter_avail(id) > 0) return;
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, id, 0, 1, name, nullptr, nullptr, run};
  H5Zregister(&filter);
}

}  // namespace

void register_plugin_filters() {
  register_filter(32000, "lzf", run_filter<codec::decode_lzf>);
  register_filter(32001, "blosc", run_filter<codec::decode_blosc>);
  register_filter(32004, "lz4", run_filter<codec::decode_lz4>);
  register_filter(32015, "zstd", run_filter<codec::decode_zstd>);
  register_filter(codec::kBitshuffle, "bitshuffle", run_filter<codec::decode_bitshuffle>);
  if (codec::can_decode_blosc2()) {
    register_filter(codec::kBlosc2, "blosc2", run_filter<codec::decode_blosc2>);
  }
}

}  // namespace batchmill::hdf5
