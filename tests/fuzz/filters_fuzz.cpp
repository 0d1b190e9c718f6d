#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <zstd.h>

#include <algorithm>
#include <vector>

#include "codec/filters.h"
#include "fuzz.h"

namespace batchmill::fuzz {
namespace {

using Bytes = std::vector<std::byte>;

void append_big_endian(Bytes& out, uint64_t value, int bytes) {
  while (bytes-- > 0) out.push_back(static_cast<std::byte>(value >> 8 * bytes));
}

Bytes shuffled(Bytes in, size_t width) {
  Bytes out = in;
  const size_t items = in.size() / width;
  for (size_t i = 0; i < items * width; ++i) out[i % width * items + i / width] = in[i];
  return out;
}

// The sums are of big-endian words, modulo 65535, and are zero only if all words are.
Bytes with_fletcher32(Bytes in) {
  uint64_t low = 0;
  uint64_t high = 0;
  for (size_t i = 0; i < in.size(); i += 2) {
    low += std::to_integer<uint64_t>(in[i]) << 8;
    if (i + 1 < in.size()) low += std::to_integer<uint64_t>(in[i + 1]);
    high += low;
  }
  const auto reduced = [](uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  const uint64_t sum = reduced(high) << 16 | reduced(low);
  for (int i = 0; i < 4; ++i) in.push_back(static_cast<std::byte>(sum >> 8 * i));
  return in;
}

Bytes lz4_blocks(Input in, size_t block) {
  Bytes out;
  append_big_endian(out, in.size(), 8);
  append_big_endian(out, block, 4);
  Bytes room(block);
  for (size_t at = 0; at < in.size(); at += block) {
    const Input plain = in.subspan(at, std::min(block, in.size() - at));
    const int size = static_cast<int>(plain.size());
    const int packed = LZ4_compress_default(reinterpret_cast<const char*>(plain.data()),
                                            reinterpret_cast<char*>(room.data()), size, size - 1);
    // A block that does not shrink is stored as it is.
    const Input stored = packed > 0 ? Input(room).first(packed) : plain;
    append_big_endian(out, stored.size(), 4);
    out.insert(out.end(), stored.begin(), stored.end());
  }
  return out;
}

Bytes encoded(const codec::Filter& filter, const Bytes& in) {
  const unsigned parameter = filter.parameters[0];
  if (filter.id == 2) return shuffled(in, parameter);
  if (filter.id == 3) return with_fletcher32(in);
  if (filter.id == 32004) return lz4_blocks(in, 64 + parameter % 4096);
  Bytes out(2 * in.size() + 1024);
  size_t size = 0;
  if (filter.id == 1) {
    static auto* const context = libdeflate_alloc_compressor(1);
    size = libdeflate_zlib_compress(context, in.data(), in.size(), out.data(), out.size());
  } else if (filter.id == 32000) {
    size = lzf_compress(in.data(), in.size(), out.data(), out.size());
  } else if (filter.id == 32001) {
    size = blosc_compress_ctx(1, BLOSC_SHUFFLE, 1 + parameter % 16, in.size(), in.data(),
                              out.data(), out.size(), "blosclz", 0, 1);
  } else {
    require(filter.id == 32015);
    size = ZSTD_compress(out.data(), out.size(), in.data(), in.size(), 1);
  }
  require(size > 0 && size <= out.size());
  out.resize(size);
  return out;
}

// Damage is a failure here, so it is not caught.
void require_round_trip(std::span<const codec::Filter> filters, unsigned skipped, Input plain) {
  Bytes stored(plain.begin(), plain.end());
  for (size_t i = 0; i < filters.size(); ++i) {
    if ((skipped >> i & 1U) == 0) stored = encoded(filters[i], stored);
  }
  Scratch scratch;
  Bytes place(plain.size());
  for (std::byte* wanted_at : {place.data(), static_cast<std::byte*>(nullptr)}) {
    require(std::ranges::equal(plain, codec::decode_chunk(filters, skipped, stored,
                                                          std::ssize(plain), scratch, wanted_at)));
  }
}

}  // namespace

// The input is the plain size, the skip mask, the number of filters, each one's id and parameter,
// and then the chunk. That is taken both as plain bytes to encode, and as stored ones.
bool try_input(Input input) {
  const int64_t plain_bytes = take(input, 2);
  const auto skipped = static_cast<unsigned>(take(input, 1));
  std::vector<codec::Filter> filters(take(input, 1) % 5);
  for (codec::Filter& filter : filters) {
    filter.id = static_cast<int>(take(input, 2));
    filter.parameters = {static_cast<unsigned>(take(input, 4))};
    if (!filter.is_native()) return false;
  }
  if (!input.empty()) require_round_trip(filters, skipped, input);
  try {
    Scratch scratch;
    touch(codec::decode_chunk(filters, skipped, input, plain_bytes, scratch));
    return true;
  } catch (const Damage&) {
    return false;
  }
}

}  // namespace batchmill::fuzz
