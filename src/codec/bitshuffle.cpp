// HDF5's bitshuffle filter. It has no library of its own, but Blosc holds the same transposition of
// bits, so each block is handed to Blosc as a frame that was not compressed.

#include <blosc.h>
#include <lz4.h>

#include <algorithm>
#include <array>
#include <vector>

#include "codec/codecs.h"

namespace batchmill::codec {
namespace {

enum Parameter : std::uint8_t { kItemBytes = 2, kBlockItems, kCompressor };
enum Compressor : std::uint8_t { kNone = 0, kLz4 = 2, kZstd = 3 };

// Blosc's header, the offset of its one block, and that block's size.
constexpr int64_t kFrameHeader = BLOSC_MIN_HEADER_LENGTH + 8;
constexpr unsigned kUnsplit = 0x10;
// Bits are transposed for this many items together. Those left over are stored as they are.
constexpr int64_t kGroup = 8;

unsigned parameter(std::span<const unsigned> parameters, Parameter which) {
  return which < parameters.size() ? parameters[which] : 0;
}

Input take(Input& in, uint64_t bytes) {
  if (bytes > in.size()) fail<Damage>("the bitshuffle data is cut short");
  return std::exchange(in, in.subspan(bytes)).first(bytes);
}

void decompress(unsigned compressor, Input& in, Output out) {
  const Input stored = take(in, compressor == kNone ? out.size() : take_big_endian(in, 4));
  int64_t size = std::ssize(out);
  if (compressor == kNone) std::ranges::copy(stored, out.begin());
  if (compressor == kZstd) size = decode_zstd(stored, out);
  if (compressor == kLz4) {
    size = LZ4_decompress_safe(reinterpret_cast<const char*>(stored.data()),
                               reinterpret_cast<char*>(out.data()), static_cast<int>(stored.size()),
                               static_cast<int>(out.size()));
  }
  if (size != std::ssize(out)) fail<Damage>("the bitshuffle data is corrupt");
}

void write_header(Output frame, unsigned item_bytes) {
  const auto size = static_cast<unsigned>(frame.size());
  const unsigned plain = size - kFrameHeader;
  const unsigned kinds = BLOSC_VERSION_FORMAT | BLOSC_BLOSCLZ_VERSION_FORMAT << 8 |
                         (BLOSC_DOBITSHUFFLE | kUnsplit) << 16;
  const std::array words{kinds | item_bytes << 24,   plain, plain, size,
                         unsigned{kFrameHeader - 4}, plain};
  for (size_t i = 0; i < kFrameHeader; ++i)
    frame[i] = static_cast<std::byte>(words[i / 4] >> i % 4 * 8);
}

}  // namespace

bool can_decode_bitshuffle(std::span<const unsigned> parameters) {
  const unsigned item = parameter(parameters, kItemBytes);
  const unsigned compressor = parameter(parameters, kCompressor);
  return item > 0 && item <= BLOSC_MAX_TYPESIZE &&
         (compressor == kNone || compressor == kLz4 || compressor == kZstd);
}

int64_t decode_bitshuffle(std::span<const unsigned> parameters, Input in, Output out) {
  if (!can_decode_bitshuffle(parameters)) fail<Damage>("its kind of bitshuffle is not supported");
  const int64_t item = parameter(parameters, kItemBytes);
  const unsigned compressor = parameter(parameters, kCompressor);
  const uint64_t total = compressor == kNone ? in.size() : take_big_endian(in, 8);
  int64_t block = compressor == kNone ? parameter(parameters, kBlockItems)
                                      : static_cast<int64_t>(take_big_endian(in, 4)) / item;
  if (block == 0) block = std::max<int64_t>(128, 8 * kKiB / item / kGroup * kGroup);
  if (total > out.size()) fail<Overflow>("the bitshuffle header promises {} bytes", total);
  if (total % item != 0 || block % kGroup != 0 || std::min<uint64_t>(total, block * item) > kGiB) {
    fail<Damage>("the bitshuffle header is corrupt: {} bytes in blocks of {} items", total, block);
  }
  out = out.first(total);
  std::vector<std::byte> frame;
  while (std::ssize(out) >= kGroup * item) {
    const int64_t bytes = std::min(block, std::ssize(out) / item / kGroup * kGroup) * item;
    frame.resize(kFrameHeader + bytes);
    write_header(frame, item);
    decompress(compressor, in, Output(frame).subspan(kFrameHeader));
    out = out.subspan(decode_blosc(frame, out.first(bytes)));
  }
  std::ranges::copy(take(in, out.size()), out.begin());
  return static_cast<int64_t>(total);
}

}  // namespace batchmill::codec
