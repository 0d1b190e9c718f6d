#pragma once

#include <array>
#include <bit>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/file.h"
#include "core/read_job.h"
#include "core/rows.h"

/// The bytes of an entry: a Header, then an index with a Place for each row, then the rows' records
/// (codec/row_record.h) in the order in which they came. Numbers are little-endian.
///
/// Nothing is synced and readers take no lock, so any part can be missing, torn or stale. A record
/// counts only if it matches the checksum in its place, which also covers its row and its offset.
namespace batchmill::cache {

static_assert(std::endian::native == std::endian::little);

/// Raise it for any change to these bytes or to those of a record, and keep a fixture of each.
inline constexpr uint64_t kFormatVersion = 1;

struct Header {
  std::array<char, 8> magic{'b', 'm', '-', 'c', 'a', 'c', 'h', 'e'};
  uint64_t format = kFormatVersion;
  /// Those of the entry's Identity.
  uint64_t selection = 0;
  uint64_t version = 0;
  int64_t rows = 0;
  /// All places lie before it, so a shorter file was cut.
  int64_t end = 0;
  /// For people, padded with zeros.
  std::array<char, 464> label{};

  /// Unset unless the file is an entry of this format that was not cut.
  static std::optional<Header> of(const File& file);

  bool has_rows_of(const Header& other) const {
    return selection == other.selection && version == other.version && rows == other.rows;
  }
};

struct Place {
  /// Zero for a row that the entry does not have.
  int64_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t check = 0;

  bool operator==(const Place&) const = default;
};

static_assert(sizeof(Header) == 512 && sizeof(Place) == 16);

/// Where a row's place is. That of the row past the last is where the records begin.
constexpr int64_t place_offset(int64_t row) {
  return int64_t{sizeof(Header)} + row * int64_t{sizeof(Place)};
}

std::uint32_t checksum(Bytes record);

/// The place of a record with this checksum. Its `size` must fit in 32 bits.
Place place_of(const Header& header, int64_t row, int64_t offset, size_t size, std::uint32_t sum);

/// A row of an entry, and the slot of Rows that it comes from or goes to.
struct Item {
  int64_t row = 0;
  int64_t slot = 0;
  Place place;
};

/// Reads or writes the places of items, which are in the order of their rows. Writing takes the
/// folder's lock.
void read_places(const File& file, std::span<Item> items, WorkBuffer& work);
void write_places(const File& file, std::span<const Item> items, WorkBuffer& work);

/// The rows that have a place.
int64_t count_places(const File& file, const Header& header);

/// Fills the slots of items, which are in that order too, from their records, in reads of about
/// `read_bytes` at most. Returns the rows that it could not fill.
std::vector<Run> read_records(const File& file, const Header& header, const Field& field,
                              std::span<Item> items, const Rows& rows, int64_t read_bytes,
                              Scratch& scratch);

}  // namespace batchmill::cache
