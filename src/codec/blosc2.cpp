// HDF5's blosc2 filter, where the build found libblosc2. Its header cannot be included beside that
// of the first Blosc.

#include "codec/codecs.h"

#ifdef BATCHMILL_HAS_BLOSC2
#include <b2nd.h>
#include <blosc2.h>

#include <algorithm>
#include <memory>
#endif

namespace batchmill::codec {

#ifdef BATCHMILL_HAS_BLOSC2

bool can_decode_blosc2() { return true; }

int64_t decode_blosc2(Input in, Output out) {
  [[maybe_unused]] static const bool started = (blosc2_init(), true);
  auto* bytes = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(in.data()));
  std::unique_ptr<blosc2_schunk, int (*)(blosc2_schunk*)> frame(
      in.size() < 64 ? nullptr : blosc2_schunk_from_buffer(bytes, std::ssize(in), false),
      blosc2_schunk_free);
  if (!frame) fail<Damage>("the blosc2 header is corrupt");
  const auto require_room = [&](int64_t size) {
    if (size > std::min<int64_t>(std::ssize(out), INT32_MAX)) {
      fail<Overflow>("the blosc2 header is corrupt: it promises {} bytes", size);
    }
    return size;
  };
  int64_t size = -1;
  if (blosc2_meta_exists(frame.get(), "b2nd") < 0 &&
      blosc2_meta_exists(frame.get(), "caterva") < 0) {
    const auto room = static_cast<std::int32_t>(require_room(frame->nbytes));
    size = blosc2_schunk_decompress_chunk(frame.get(), 0, out.data(), room);
  } else if (b2nd_array_t* found = nullptr; b2nd_from_schunk(frame.get(), &found) >= 0) {
    // A chunk of several axes is cut into padded blocks. The array takes over the frame.
    const std::unique_ptr<b2nd_array_t, int (*)(b2nd_array_t*)> array(found, b2nd_free);
    size = require_room(product(Shape{array->nitems, frame.release()->typesize}));
    if (b2nd_to_cbuffer(array.get(), out.data(), size) < 0) size = -1;
  }
  if (size < 0) fail<Damage>("the blosc2 data is corrupt, or its codec is not built in");
  return size;
}

#else

bool can_decode_blosc2() { return false; }

int64_t decode_blosc2(Input /*in*/, Output /*out*/) { fail<Damage>("blosc2 is not built in"); }

#endif

}  // namespace batchmill::codec
