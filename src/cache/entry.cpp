#include "cache/entry.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

#include "core/random.h"

namespace batchmill::cache {
namespace {

// The rows whose places are read together.
constexpr int64_t kPageRows = 256;

void append(std::vector<Run>& runs, int64_t row, int64_t slot) {
  Run* const last = runs.empty() ? nullptr : &runs.back();
  if (last && last->row + last->count == row && last->slot + last->count == slot) {
    ++last->count;
  } else {
    runs.push_back({row, 1, slot});
  }
}

// One write for each stretch of records that are neighbours both in memory and in the file.
void write_records(const File& file, std::span<const Item> items, std::span<const Bytes> records) {
  for (size_t first = 0, next = 0; first < items.size(); first = next) {
    const int64_t offset = items[first].place.offset;
    Bytes bytes = records[first];
    for (next = first + 1; next < items.size(); ++next) {
      if (records[next].data() != bytes.data() + bytes.size()) break;
      if (items[next].place.offset != offset + std::ssize(bytes)) break;
      bytes = {bytes.data(), bytes.size() + records[next].size()};
    }
    file.write(offset, bytes);
  }
}

}  // namespace

bool OpenEntry::was_seen(int64_t row) const {
  return (seen_[row / 64].load(std::memory_order_relaxed) >> row % 64 & 1) != 0;
}

void OpenEntry::look_at_page(int64_t page) {
  const int64_t first = page * kPageRows;
  const int64_t count = std::min(kPageRows, rows_ - first);
  std::array<Place, kPageRows> places;
  file_.read(place_offset(first), std::as_writable_bytes(std::span(places).first(count)));
  for (int64_t word = 0; 64 * word < count; ++word) {
    uint64_t bits = 0;
    for (int64_t i = 0; i < 64; ++i) bits |= uint64_t{places[64 * word + i].offset != 0} << i;
    seen_[first / 64 + word].store(bits, std::memory_order_relaxed);
  }
}

Parted OpenEntry::part(std::vector<Run> runs) {
  if (!std::ranges::is_sorted(runs, {}, &Run::row)) std::ranges::sort(runs, {}, &Run::row);
  Parted parted;
  int64_t page = -1;
  for (const Run& run : runs) {
    for (int64_t i = 0, row = run.row; i < run.count; ++i, ++row) {
      if (!was_seen(row) && row / kPageRows != page) look_at_page(page = row / kPageRows);
      append(was_seen(row) ? parted.held : parted.missing, row, run.slot + i);
    }
  }
  return parted;
}

bool OpenEntry::seems_in_memory() const { return file_.seems_in_memory(place_offset(rows_)); }

// Formats have files of their own, so that two releases can share a folder.
Entry::Entry(CacheFolderPtr folder, const Identity& identity, int64_t rows, std::string_view label)
    : folder_(std::move(folder)),
      header_{.selection = identity.selection(),
              .version = identity.version(),
              .rows = rows,
              .end = place_offset(rows)},
      path_(folder_->entry_path(key_of(kFormatVersion, identity.selection()))) {
  // The end of a long path says more than its start.
  label.remove_prefix(label.size() - std::min(label.size(), header_.label.size()));
  std::ranges::copy(label, header_.label.begin());
}

std::shared_ptr<OpenEntry> Entry::open() {
  const std::lock_guard lock(mutex_);
  if (open_) return open_;
  if (std::optional<File> file = File::open_to_read(path_)) {
    const std::optional<Header> found = Header::of(*file);
    if (found && found->has_rows_of(header_)) {
      open_ = std::make_shared<OpenEntry>(*std::move(file), header_.rows);
    }
  }
  return open_;
}

File Entry::file_to_write(Ledger& ledger) {
  File file = File::open_to_write(path_);
  const std::optional<Header> found = Header::of(file);
  const std::lock_guard lock(mutex_);
  if (!found || !found->has_rows_of(header_)) {
    // Taking the entry back from a process that opened the source later would never end.
    if (found && open_ && !open_->file().is_same(file)) {
      throw WriteError("another process uses it for another version of the source", ESTALE);
    }
    // Readers of the old file keep it whole.
    if (file.size() > 0) {
      ledger.remove(path_);
      file = File::open_to_write(path_);
    }
    try {
      ledger.grow(file, header_.end);
      file.write(0, std::as_bytes(std::span(&header_, 1)));
    } catch (const WriteError&) {
      ledger.remove(path_);
      throw;
    }
    open_.reset();
  }
  if (open_ && !open_->file().is_same(file)) open_.reset();
  return file;
}

// A record whose place is already there keeps it. So processes that read the same rows store them
// once, and a record that was damaged or never arrived is mended where it is.
File Entry::claim_places(std::span<Item> items, std::span<const Bytes> records, WorkBuffer& work) {
  std::vector<std::uint32_t> sums(records.size());
  std::ranges::transform(records, sums.begin(), checksum);
  Ledger ledger(*folder_);
  File file = file_to_write(ledger);
  read_places(file, items, work);
  const int64_t size = file.size();
  int64_t end = size;
  for (size_t i = 0; i < items.size(); ++i) {
    Place& place = items[i].place;
    const auto at = [&](int64_t offset) {
      return place_of(header_, items[i].row, offset, records[i].size(), sums[i]);
    };
    const bool is_inside = place.offset >= header_.end && place.offset <= size - place.size;
    if (is_inside && place == at(place.offset)) continue;
    place = at(end);
    end += place.size;
  }
  if (end > size) {
    ledger.grow(file, end);
    file.write(offsetof(Header, end), std::as_bytes(std::span(&end, 1)));
  }
  write_places(file, items, work);
  return file;
}

bool Entry::write(std::span<Item> items, std::span<const Bytes> records, WorkBuffer& work) {
  const bool done =
      folder_->attempt([&] { write_records(claim_places(items, records, work), items, records); });
  if (!done) growing_ = false;
  return done;
}

}  // namespace batchmill::cache
