#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <new>

#include "codec/codecs.h"

namespace batchmill::codec {
namespace {

uint64_t take_big_endian(Input& in, size_t bytes) {
  if (in.size() < bytes) fail<Damage>("the lz4 data ends inside a header");
  uint64_t value = 0;
  for (const std::byte byte : in.first(bytes)) value = value << 8 | std::to_integer<uint64_t>(byte);
  in = in.subspan(bytes);
  return value;
}

template <class T, class Free>
std::unique_ptr<T, Free> owned(T* context, Free free) {
  if (!context) throw std::bad_alloc();
  return {context, free};
}

}  // namespace

int64_t inflate(Input in, Output out) {
  thread_local const auto context =
      owned(libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  size_t written = 0;
  const auto status = libdeflate_zlib_decompress(context.get(), in.data(), in.size(), out.data(),
                                                 out.size(), &written);
  if (status == LIBDEFLATE_INSUFFICIENT_SPACE) {
    fail<Damage>("the gzip data is corrupt: it inflates to more than {} bytes", out.size());
  }
  if (status != LIBDEFLATE_SUCCESS) fail<Damage>("the gzip data is corrupt or fails its checksum");
  return static_cast<int64_t>(written);
}

int64_t decode_lzf(Input in, Output out) {
  // liblzf reads a first byte without looking at the size.
  const unsigned written =
      in.empty() ? 0
                 : lzf_decompress(in.data(), static_cast<unsigned>(in.size()), out.data(),
                                  static_cast<unsigned>(std::min<size_t>(out.size(), UINT_MAX)));
  if (written == 0) fail<Damage>("the lzf data is corrupt");
  return written;
}

int64_t decode_zstd(Input in, Output out) {
  thread_local const auto context = owned(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  const size_t written =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), in.data(), in.size());
  if (ZSTD_isError(written))
    fail<Damage>("the zstd data is corrupt: {}", ZSTD_getErrorName(written));
  return static_cast<int64_t>(written);
}

int64_t decode_lz4(Input in, Output out) {
  const uint64_t total = take_big_endian(in, 8);
  const uint64_t block = take_big_endian(in, 4);
  if (total > out.size() || (block == 0 && total > 0)) {
    fail<Damage>("the lz4 header is corrupt: it promises {} bytes in blocks of {}", total, block);
  }
  for (uint64_t done = 0; done < total;) {
    const uint64_t plain = std::min(block, total - done);
    const uint64_t stored = take_big_endian(in, 4);
    if (stored > in.size() || std::max(stored, plain) > INT_MAX) {
      fail<Damage>("an lz4 block of {} bytes lies past the end of the chunk", stored);
    }
    if (stored == plain) {
      std::copy_n(in.data(), plain, out.data() + done);
    } else if (LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                                   reinterpret_cast<char*>(out.data() + done),
                                   static_cast<int>(stored),
                                   static_cast<int>(plain)) != static_cast<int>(plain)) {
      fail<Damage>("the lz4 data is corrupt");
    }
    in = in.subspan(stored);
    done += plain;
  }
  return static_cast<int64_t>(total);
}

int64_t decode_blosc(Input in, Output out) {
  size_t plain = 0;
  if (blosc_cbuffer_validate(in.data(), in.size(), &plain) != 0 || plain > out.size()) {
    fail<Damage>("the blosc header is corrupt");
  }
  const int written = blosc_decompress_ctx(in.data(), out.data(), plain, 1);
  if (written <= 0) fail<Damage>("the blosc data is corrupt, or its codec is not built in");
  return written;
}

}  // namespace batchmill::codec
