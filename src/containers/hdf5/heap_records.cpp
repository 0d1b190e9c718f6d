#include "containers/hdf5/heap_records.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace batchmill::hdf5 {
namespace {

constexpr int64_t kPageValues = 65536;
constexpr int64_t kMostPages = 1 << 20;
constexpr int64_t kMostAddress = (int64_t{1} << 48) - 1;

int64_t values_in_row(const Column& stored) {
  const Shape& shape = stored.field().shape;
  return product(std::span(shape).first(shape.size() - 1));
}

// A page is no smaller than a chunk, so that no chunk is decoded more than twice.
int page_bits_for(const Column& stored) {
  const int64_t rows = kPageValues / std::max<int64_t>(1, values_in_row(stored));
  const auto chunk = static_cast<int64_t>(stored.layout().chunk_rows);
  return std::bit_width(static_cast<uint64_t>(std::max({rows, chunk, int64_t{1}}) - 1));
}

}  // namespace

HeapRecords::HeapRecords(ColumnPtr stored, int64_t element_bytes, int64_t heap_base,
                         int64_t file_bytes)
    : stored_(std::move(stored)),
      element_bytes_(element_bytes),
      heap_base_(heap_base),
      file_bytes_(file_bytes),
      per_row_(values_in_row(*stored_)),
      page_bits_(page_bits_for(*stored_)) {
  const int64_t pages = ceil_div(stored_->rows(), page_rows());
  if (pages > kMostPages) {
    fail<FormatError>("{}: its {} variable-length rows are over the limit of {}", stored_->origin(),
                      stored_->rows(), kMostPages * page_rows());
  }
  pages_ = std::vector<Lazy<Page>>(pages);
}

const HeapRecords::Page& HeapRecords::page_of(int64_t row) const {
  return pages_[row >> page_bits_].get([&] { return load(row >> page_bits_ << page_bits_); });
}

HeapRecords::Page HeapRecords::load(int64_t first_row) const {
  const Rows rows =
      read_range(*stored_, first_row, std::min(stored_->rows(), first_row + page_rows()));
  const auto record_bytes = static_cast<size_t>(stored_->field().shape.back());
  const int64_t count = rows.count * per_row_;
  const int64_t most_length = file_bytes_ / element_bytes_;
  Page page{std::vector<std::uint32_t>(count), std::vector<uint64_t>(count)};
  int64_t i = 0;
  naming([&] { return fmt::format("{}: row {}", stored_->origin(), first_row + i / per_row_); },
         [&] {
           for (; i < count; ++i) {
             const HeapRecord record =
                 parse_record({rows.values.get() + i * record_bytes, record_bytes});
             if (record.length == 0) continue;
             const int64_t address = heap_base_ + record.address;
             if (record.length > most_length || record.index >> kIndexBits != 0 ||
                 address > std::min(kMostAddress, file_bytes_ - record.length * element_bytes_)) {
               fail<Damage>(
                   "a value of length {} in object {} of the heap at byte {} is not possible in a "
                   "file of {} bytes",
                   record.length, record.index, address, file_bytes_);
             }
             page.lengths[i] = static_cast<std::uint32_t>(record.length);
             page.places[i] = static_cast<uint64_t>(address) << kIndexBits | record.index;
           }
         });
  return page;
}

double HeapRecords::collection_rows() const {
  if (stored_->rows() == 0) return 1;
  const Page& page = page_of(0);
  return collection_rows_.get([&] {
    std::unordered_set<int64_t> addresses;
    int64_t last = 0;
    for (const uint64_t place : page.places) {
      if (place != 0 && address_of(place) != last) addresses.insert(last = address_of(place));
    }
    const auto rows = static_cast<double>(std::min(stored_->rows(), page_rows()));
    return addresses.empty() ? 1 : std::max(1.0, rows / static_cast<double>(addresses.size()));
  });
}

}  // namespace batchmill::hdf5
