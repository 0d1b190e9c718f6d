#include "codec/filters.h"

#include <algorithm>
#include <array>

namespace batchmill::codec {
namespace {

constexpr int kShuffle = 2;
constexpr int kFletcher32 = 3;

struct Known {
  int id;
  const char* name;
  int64_t (*decompress)(Input, Output) = nullptr;
};

constexpr std::array<Known, 14> kKnown{{{1, "gzip", inflate},
                                        {kShuffle, "shuffle"},
                                        {kFletcher32, "fletcher32"},
                                        {4, "szip"},
                                        {5, "n-bit"},
                                        {6, "scale-offset"},
                                        {305, "LZO"},
                                        {32000, "lzf", decode_lzf},
                                        {32001, "blosc", decode_blosc},
                                        {32004, "lz4", decode_lz4},
                                        {32008, "bitshuffle"},
                                        {32013, "zfp"},
                                        {32015, "zstd", decode_zstd},
                                        {32026, "blosc2"}}};

const Known* find(int id) {
  const auto* found = std::ranges::find(kKnown, id, &Known::id);
  return found == kKnown.end() ? nullptr : found;
}

// The most that a chunk can have come to after the filters in `earlier`.
int64_t size_bound(std::span<const Filter> earlier, int64_t bytes) {
  for (const Filter& filter : earlier) {
    if (filter.id == kFletcher32) {
      bytes += 4;
    } else if (filter.id != kShuffle) {
      bytes += bytes / 2 + kKiB;
    }
  }
  return bytes;
}

}  // namespace

std::string Filter::name() const {
  if (const Known* known = find(id)) return known->name;
  return stored_name.empty() ? fmt::format("number {}", id) : stored_name;
}

bool Filter::is_native() const {
  if (id == kShuffle) return !parameters.empty() && parameters[0] > 0;
  return id == kFletcher32 || (find(id) && find(id)->decompress);
}

Input decode_chunk(std::span<const Filter> filters, unsigned skipped, Input stored,
                   int64_t plain_bytes, Scratch& scratch, std::byte* wanted_at) {
  Input data = stored;
  WorkBuffer* free = &scratch.decoded;
  WorkBuffer* busy = &scratch.spare;
  for (size_t i = filters.size(); i-- > 0;) {
    const Filter& filter = filters[i];
    if ((skipped >> i & 1U) != 0) continue;
    if (filter.id == kFletcher32) {
      data = verify_fletcher32(data);
      continue;
    }
    const auto room = [&](int64_t bytes) {
      return i == 0 && wanted_at && bytes == plain_bytes ? Output(wanted_at, bytes)
                                                         : free->take(bytes);
    };
    if (filter.id == kShuffle) {
      if (filter.parameters[0] == 1) continue;
      const Output out = room(std::ssize(data));
      unshuffle(data, filter.parameters[0], out);
      data = out;
    } else {
      const Output out = room(size_bound(filters.first(i), plain_bytes));
      data = out.first(find(filter.id)->decompress(data, out));
    }
    std::swap(free, busy);
  }
  if (std::ssize(data) != plain_bytes) {
    fail<Damage>("the data is corrupt: it decodes to {} bytes, not {}", data.size(), plain_bytes);
  }
  return data;
}

}  // namespace batchmill::codec
