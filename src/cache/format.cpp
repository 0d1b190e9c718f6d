#include "cache/format.h"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>

#include "codec/row_record.h"
#include "codec/stored_record.h"
#include "core/random.h"

namespace batchmill::cache {
namespace {

// Copying a gap of this size costs about as much as another call to the system.
constexpr int64_t kGapBytes = 2 * kKiB;
constexpr int64_t kMostIndexBytes = 64 * kKiB;
// From this size on, a dense row is read straight into its slot.
constexpr int64_t kLargeRowBytes = 8 * kKiB;
constexpr int64_t kMostOffset = int64_t{1} << 60;

// The reads that cover the range of each item, in turn. The ranges rise, and may repeat.
template <class RangeOf>
std::vector<ByteRange> joined(std::span<const Item> items, int64_t most, const RangeOf& range_of) {
  std::vector<ByteRange> reads;
  for (const Item& item : items) {
    const ByteRange range = range_of(item);
    ByteRange* const last = reads.empty() ? nullptr : &reads.back();
    if (last && range.address - last->end() <= kGapBytes && range.end() - last->address <= most) {
      last->size = std::max(last->size, range.end() - last->address);
    } else {
      reads.push_back(range);
    }
  }
  return reads;
}

ByteRange index_range(const Item& item) { return {place_offset(item.row), sizeof(Place)}; }
ByteRange record_range(const Item& item) { return {item.place.offset, item.place.size}; }

bool covers(const ByteRange& read, const ByteRange& range) {
  return range.address >= read.address && range.end() <= read.end();
}

}  // namespace

std::optional<Header> Header::of(const File& file) {
  Header header;
  file.read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic != Header().magic || header.format != kFormatVersion || header.end < 0 ||
      header.end > file.size() || header.rows < 0 ||
      header.rows > header.end / int64_t{sizeof(Place)} || place_offset(header.rows) > header.end) {
    return std::nullopt;
  }
  return header;
}

std::uint32_t checksum(Bytes record) { return libdeflate_crc32(0, record.data(), record.size()); }

Place place_of(const Header& header, int64_t row, int64_t offset, size_t size, std::uint32_t sum) {
  const uint64_t where = key_of(header.selection ^ header.version, row, offset);
  return {offset, static_cast<std::uint32_t>(size), sum ^ static_cast<std::uint32_t>(where)};
}

void read_places(const File& file, std::span<Item> items, WorkBuffer& work) {
  const std::vector<ByteRange> reads = joined(items, kMostIndexBytes, index_range);
  file.will_read(reads);
  auto item = items.begin();
  for (const ByteRange& read : reads) {
    const std::span<std::byte> index = work.take(read.size);
    file.read(read.address, index);
    for (; item != items.end() && covers(read, index_range(*item)); ++item) {
      std::memcpy(&item->place, &index[place_offset(item->row) - read.address], sizeof(Place));
    }
  }
}

void write_places(const File& file, std::span<const Item> items, WorkBuffer& work) {
  auto item = items.begin();
  for (const ByteRange& read : joined(items, kMostIndexBytes, index_range)) {
    const std::span<std::byte> index = work.take(read.size);
    file.read(read.address, index);
    for (; item != items.end() && covers(read, index_range(*item)); ++item) {
      std::memcpy(&index[place_offset(item->row) - read.address], &item->place, sizeof(Place));
    }
    file.write(read.address, index);
  }
}

int64_t count_places(const File& file, const Header& header) {
  int64_t count = 0;
  std::vector<Place> places;
  for (int64_t first = 0; first < header.rows; first += std::ssize(places)) {
    places.resize(std::min<int64_t>(header.rows - first, kMostIndexBytes / sizeof(Place)));
    file.read(place_offset(first), std::as_writable_bytes(std::span(places)));
    count += std::ssize(places) - std::ranges::count(places, 0, &Place::offset);
  }
  return count;
}

std::vector<Run> read_records(const File& file, const Header& header, const Field& field,
                              std::span<Item> items, const Rows& rows, int64_t read_bytes,
                              Scratch& scratch) {
  read_places(file, items, scratch.stored);
  std::vector<Run> failed;
  const auto give_up = [&](const Item& item) { failed.push_back({item.row, 1, item.slot}); };
  const auto implausible = std::ranges::remove_if(items, [&](const Item& item) {
    const auto [offset, size, check] = item.place;
    const bool plausible = offset >= place_offset(header.rows) && offset < kMostOffset &&
                           size > 0 && size <= codec::record_bound(field, rows, item.slot);
    if (!plausible) give_up(item);
    return !plausible;
  });
  items = items.first(items.size() - implausible.size());
  const auto offset_of = [](const Item& item) { return item.place.offset; };
  if (!std::ranges::is_sorted(items, {}, offset_of)) std::ranges::sort(items, {}, offset_of);

  const auto restore = [&](const Item& item, Bytes record) {
    if (place_of(header, item.row, item.place.offset, record.size(), checksum(record)) !=
        item.place) {
      return give_up(item);
    }
    try {
      codec::restore_record(field, record, rows, item.slot, scratch.spare);
    } catch (const Damage&) {
      give_up(item);
    }
  };
  const std::vector<ByteRange> reads = joined(items, read_bytes, record_range);
  file.will_read(reads);
  if (field.kind == Kind::Dense && rows.stride() >= kLargeRowBytes) {
    for (const Item& item : items) {
      const std::span record(rows.at(item.slot), item.place.size);
      file.read(item.place.offset, record);
      restore(item, record);
    }
    return failed;
  }
  auto item = items.begin();
  for (const ByteRange& read : reads) {
    const std::span<std::byte> records = scratch.stored.take(read.size);
    file.read(read.address, records);
    for (; item != items.end() && covers(read, record_range(*item)); ++item) {
      restore(*item, records.subspan(item->place.offset - read.address, item->place.size));
    }
  }
  return failed;
}

}  // namespace batchmill::cache
