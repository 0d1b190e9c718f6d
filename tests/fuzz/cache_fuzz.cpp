#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "cache/format.h"
#include "core/string_slots.h"
#include "fuzz.h"

namespace batchmill::fuzz {
namespace {

using namespace cache;

// The first four are those of tests/data/disk-cache-1.
Field field_of(int64_t kind) {
  const std::array<Field, 8> fields{
      Field{.dtype = DType::Int64, .shape = {3}},
      Field{.kind = Kind::Sparse, .dtype = DType::Float32, .shape = {2000}},
      Field{.kind = Kind::Ragged, .dtype = DType::Int64, .shape = {kRaggedAxis}},
      Field{.kind = Kind::String},
      Field{.kind = Kind::Sparse, .dtype = DType::Float32, .shape = {100000}},
      Field{.kind = Kind::Sparse, .dtype = DType::Int16, .shape = {300}},
      Field{.kind = Kind::String, .shape = {2}},
      Field{.dtype = DType::UInt8, .shape = {8192}}};
  return fields[kind % fields.size()];
}

// Row r has 10 r elements.
Rows rows_of(const Field& field, int64_t count) {
  if (field.kind == Kind::Dense) return Rows::allocate(field, count, nullptr, heap());
  std::vector<int64_t> offsets(count + 1);
  for (int64_t row = 0; row < count; ++row) offsets[row + 1] = offsets[row] + 10 * row;
  return Rows::allocate(field, count, Array::copy_of(offsets).data, heap());
}

// No mutation would get past a checksum, and a file from outside need not either.
void mend_checksums(const File& file, const Header& header, std::span<Item> items, Input entry) {
  WorkBuffer work;
  read_places(file, items, work);
  for (auto& [row, slot, place] : items) {
    if (place.offset < 0 || place.offset > std::ssize(entry) - place.size) continue;
    const Input record = entry.subspan(place.offset, place.size);
    place = place_of(header, row, place.offset, record.size(), checksum(record));
  }
  write_places(file, items, work);
}

// What the collator relies on.
void require_usable(const Field& field, const Rows& rows, int64_t slot) {
  if (field.kind == Kind::String) {
    visit_strings(field, rows, slot, [&](std::string_view text) {
      require(text.data() + text.size() <= reinterpret_cast<const char*>(rows.at(slot + 1)));
    });
  }
  if (field.kind != Kind::Sparse) return;
  visit_indices(rows, [&]<class Index>(Index* indices) {
    for (const Index index : std::span(indices + rows.offsets()[slot], rows.length(slot))) {
      require(index < field.shape[0] || index == kIgnored<Index>);
    }
  });
}

}  // namespace

// The input is a kind of field, whether to mend the checksums, and an entry.
bool try_input(Input input) {
  const Field field = field_of(take(input, 1));
  const bool mends = take(input, 1) % 2 == 1;
  const File file(memfd_create("entry", 0));
  file.write(0, input);
  const std::optional<Header> header = Header::of(file);
  if (!header) return false;
  require(count_places(file, *header) <= header->rows);

  const int64_t count = std::min<int64_t>(header->rows, 16);
  std::vector<Item> items(count);
  for (int64_t row = 0; row < count; ++row) items[row] = {row, row};
  if (mends) mend_checksums(file, *header, items, input);
  const Rows rows = rows_of(field, count);
  Scratch scratch;
  const std::vector<Run> failed = read_records(file, *header, field, items, rows, 256, scratch);
  for (int64_t slot = 0; slot < count; ++slot) {
    if (std::ranges::count(failed, slot, &Run::slot) == 0) require_usable(field, rows, slot);
  }
  return std::ssize(failed) < count;
}

}  // namespace batchmill::fuzz
