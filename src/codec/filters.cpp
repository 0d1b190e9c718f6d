#include "codec/filters.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace batchmill::codec {
namespace {

struct Known {
  int id;
  const char* name;
  int64_t (*decompress)(Input, Output) = nullptr;
};

constexpr std::array<Known, 15> kKnown{{{kCrc32c, "crc32c"},
                                        {1, "gzip", inflate},
                                        {kShuffle, "shuffle"},
                                        {kFletcher32, "fletcher32"},
                                        {4, "szip"},
                                        {5, "n-bit"},
                                        {6, "scale-offset"},
                                        {305, "LZO"},
                                        {32000, "lzf", decode_lzf},
                                        {32001, "blosc", decode_blosc},
                                        {32004, "lz4", decode_lz4},
                                        {kBitshuffle, "bitshuffle"},
                                        {32013, "zfp"},
                                        {32015, "zstd", decode_zstd},
                                        {kBlosc2, "blosc2", decode_blosc2}}};

const Known* find(int id) {
  const auto* found = std::ranges::find(kKnown, id, &Known::id);
  return found == kKnown.end() ? nullptr : found;
}

bool is_checksum(const Filter& filter) { return filter.id == kFletcher32 || filter.id == kCrc32c; }

// Undoes one filter. `room` gives the place for the result, where it needs one.
template <class Room>
Input undo(const Filter& filter, Input data, const Room& room) {
  if (filter.id == kFletcher32) return verify_fletcher32(data);
  if (filter.id == kCrc32c) return verify_crc32c(data);
  if (filter.id == kShuffle && filter.parameters[0] == 1) return data;
  const Output out = room();
  if (filter.decode) return out.first(filter.decode(data, out));
  if (filter.id == kBitshuffle) return out.first(decode_bitshuffle(filter.parameters, data, out));
  if (filter.id != kShuffle) return out.first(find(filter.id)->decompress(data, out));
  unshuffle(data, filter.parameters[0], out);
  return out;
}

}  // namespace

std::string Filter::name() const {
  if (const Known* known = find(id)) return known->name;
  return stored_name.empty() ? fmt::format("number {}", id) : stored_name;
}

bool Filter::is_native() const {
  if (id == kShuffle) return !parameters.empty() && parameters[0] > 0;
  if (id == kBitshuffle) return can_decode_bitshuffle(parameters);
  if (id == kBlosc2) return can_decode_blosc2();
  return decode || is_checksum(*this) || (find(id) && find(id)->decompress);
}

int64_t size_bound(std::span<const Filter> filters, int64_t bytes) {
  for (const Filter& filter : filters) {
    if (is_checksum(filter)) {
      bytes = sum(bytes, 4);
    } else if (filter.plain_item > 0) {
      bytes = product(Shape{bytes / filter.plain_item, filter.stored_item});
    } else if (filter.id != kShuffle) {
      bytes = sum(bytes, bytes / 2 + kKiB);
    }
  }
  return bytes;
}

Input decode_chunk(std::span<const Filter> filters, unsigned skipped, Input stored,
                   int64_t plain_bytes, Scratch& scratch, std::byte* wanted_at) {
  Input data = stored;
  WorkBuffer* free = &scratch.decoded;
  WorkBuffer* busy = &scratch.spare;
  for (size_t i = filters.size(); i-- > 0;) {
    if ((skipped >> i & 1U) != 0) continue;
    data = undo(filters[i], data, [&] {
      const int64_t bytes =
          filters[i].id == kShuffle ? std::ssize(data) : size_bound(filters.first(i), plain_bytes);
      std::swap(free, busy);
      return i == 0 && wanted_at && bytes == plain_bytes ? Output(wanted_at, bytes)
                                                         : busy->take(bytes);
    });
  }
  if (std::ssize(data) != plain_bytes) {
    fail<Damage>("the data is corrupt: it decodes to {} bytes, not {}", data.size(), plain_bytes);
  }
  return data;
}

Input decode_unsized(std::span<const Filter> filters, Input stored, int64_t most_bytes,
                     Scratch& scratch) {
  Input data = stored;
  WorkBuffer* free = &scratch.decoded;
  WorkBuffer* busy = &scratch.spare;
  for (size_t i = filters.size(); i-- > 0;) {
    int64_t bytes = std::ssize(data);
    if (filters[i].id != kShuffle) bytes = std::min(8 * bytes + 64 * kKiB, most_bytes);
    for (bool took_room = false;; bytes = std::min(4 * bytes, most_bytes)) {
      try {
        data = undo(filters[i], data, [&] {
          took_room = true;
          return free->take(bytes);
        });
        if (took_room) std::swap(free, busy);
        break;
      } catch (const Overflow&) {
        if (bytes < most_bytes) continue;
        fail<Damage>("it decodes to more than the limit of {}", bytes_text(most_bytes));
      }
    }
  }
  return data;
}

}  // namespace batchmill::codec
