#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <new>

#include "codec/codecs.h"

namespace batchmill::codec {
namespace {

template <class T, class Free>
std::unique_ptr<T, Free> owned(T* context, Free free) {
  if (!context) throw std::bad_alloc();
  return {context, free};
}

// Decodes the stream that `in` starts with, and moves past it.
template <auto Decompress>
size_t take_deflated(Input& in, Output out) {
  thread_local const auto context =
      owned(libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  size_t used = 0;
  size_t written = 0;
  const auto status =
      Decompress(context.get(), in.data(), in.size(), out.data(), out.size(), &used, &written);
  if (status == LIBDEFLATE_INSUFFICIENT_SPACE) {
    fail<Overflow>("the gzip data is corrupt: it inflates to more than {} bytes", out.size());
  }
  if (status != LIBDEFLATE_SUCCESS) fail<Damage>("the gzip data is corrupt or fails its checksum");
  in = in.subspan(used);
  return written;
}

ZSTD_DCtx* zstd_context() {
  thread_local const auto context = owned(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  return context.get();
}

}  // namespace

std::uint32_t little_endian32(Input in) {
  std::uint32_t value = 0;
  for (size_t i = 4; i-- > 0;) value = value << 8 | std::to_integer<std::uint32_t>(in[i]);
  return value;
}

uint64_t take_big_endian(Input& in, size_t bytes) {
  if (in.size() < bytes) fail<Damage>("the data ends inside a header");
  uint64_t value = 0;
  for (const std::byte byte : in.first(bytes)) value = value << 8 | std::to_integer<uint64_t>(byte);
  in = in.subspan(bytes);
  return value;
}

int64_t inflate(Input in, Output out) {
  return static_cast<int64_t>(take_deflated<libdeflate_zlib_decompress_ex>(in, out));
}

int64_t decode_gzip(Input in, Output out) {
  const auto has_member = [&] { return !in.empty() && in[0] == std::byte{0x1f}; };
  // z5py wrote zlib streams under this name.
  if (!has_member()) return inflate(in, out);
  size_t written = 0;
  while (has_member()) {
    written += take_deflated<libdeflate_gzip_decompress_ex>(in, out.subspan(written));
  }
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
  const size_t written =
      ZSTD_decompressDCtx(zstd_context(), out.data(), out.size(), in.data(), in.size());
  if (!ZSTD_isError(written)) return static_cast<int64_t>(written);
  const std::string message =
      fmt::format("the zstd data is corrupt: {}", ZSTD_getErrorName(written));
  if (ZSTD_getErrorCode(written) == ZSTD_error_dstSize_tooSmall) throw Overflow(message);
  throw Damage(message);
}

bool decode_zstd_head(Input in, Output out) {
  constexpr std::byte kChecksumFlag{4};
  if (in.size() < 5 || little_endian32(in) != ZSTD_MAGICNUMBER) return false;
  if ((in[4] & kChecksumFlag) == kChecksumFlag) return false;
  ZSTD_DCtx_reset(zstd_context(), ZSTD_reset_session_only);
  ZSTD_inBuffer from{in.data(), in.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  // One call goes on until either buffer or the frame ends.
  return !ZSTD_isError(ZSTD_decompressStream(zstd_context(), &to, &from)) && to.pos == to.size;
}

int64_t decode_lz4_block(Input in, Output out) {
  if (in.size() < 4 || in.size() > INT_MAX || little_endian32(in) > INT_MAX) {
    fail<Damage>("the lz4 header is corrupt");
  }
  const auto plain = static_cast<int>(little_endian32(in));
  if (plain > std::ssize(out)) {
    fail<Overflow>("the lz4 header is corrupt: it promises {} bytes", plain);
  }
  if (LZ4_decompress_safe(reinterpret_cast<const char*>(in.data() + 4),
                          reinterpret_cast<char*>(out.data()), static_cast<int>(in.size() - 4),
                          plain) != plain) {
    fail<Damage>("the lz4 data is corrupt");
  }
  return plain;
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
  // z5py left room behind the data, so its header says where it ends.
  if (in.size() >= BLOSC_MIN_HEADER_LENGTH) {
    in = in.first(std::min<size_t>(in.size(), little_endian32(in.subspan(12))));
  }
  if (blosc_cbuffer_validate(in.data(), in.size(), &plain) != 0) {
    fail<Damage>("the blosc header is corrupt");
  }
  if (plain > out.size())
    fail<Overflow>("the blosc header is corrupt: it promises {} bytes", plain);
  const int written = blosc_decompress_ctx(in.data(), out.data(), plain, 1);
  if (written <= 0) fail<Damage>("the blosc data is corrupt, or its codec is not built in");
  return written;
}

}  // namespace batchmill::codec
