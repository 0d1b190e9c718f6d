#include "chunked/stored_array.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill {
namespace {

class FlatIndex final : public ChunkIndex {
 public:
  FlatIndex(const StoredArray& array, SourcePtr data, int64_t address)
      : array_(array), data_(std::move(data)), address_(address) {}

  std::vector<ChunkPlace> locate(std::span<const Shape> origins) const override {
    const int64_t row_bytes = product(std::span(array_.shape).subspan(1)) * array_.type.size;
    std::vector<ChunkPlace> places;
    places.reserve(origins.size());
    for (const Shape& origin : origins) {
      const int64_t rows = std::min(array_.chunk[0], array_.shape[0] - origin[0]);
      places.push_back({data_, {address_ + origin[0] * row_bytes, rows * row_bytes}});
    }
    return places;
  }

 private:
  const StoredArray& array_;
  SourcePtr data_;
  int64_t address_;
};

}  // namespace

Identity identity_of(std::span<const AxisRange> ranges) {
  Identity identity = Identity::of("ranges");
  for (const auto& [start, count, step] : ranges) identity.add(Shape{start, count, step});
  return identity;
}

void StoredArray::cut_into_slabs(int64_t bytes) {
  chunk = shape;
  if (chunk.empty()) return;
  for (int64_t& size : chunk) size = std::max<int64_t>(size, 1);
  const int64_t rows = std::exchange(chunk[0], 1);
  chunk[0] = std::clamp<int64_t>(bytes / product(Shape{product(chunk), type.size}), 1, rows);
}

void StoredArray::store_flat(SourcePtr data, int64_t address) {
  cut_into_slabs(512 * kKiB);
  storage_text = "contiguous";
  index = std::make_unique<FlatIndex>(*this, std::move(data), address);
}

bool StoredArray::chunks_hold_whole_rows() const {
  return std::equal(chunk.begin() + 1, chunk.end(), shape.begin() + 1, std::greater_equal{});
}

std::string StoredArray::chunk_text(const Shape& start, size_t row_axis) const {
  const std::string name = index ? index->name_of(start) : "";
  const int64_t end = std::min(start[row_axis] + chunk[row_axis], shape[row_axis]);
  return fmt::format("{}: the chunk {}{}of rows {} to {}", origin, name, name.empty() ? "" : " ",
                     start[row_axis], end - 1);
}

bool StoredArray::is_implausible(int64_t rows) const {
  if (!batchmill::is_implausible(rows, file_bytes)) return false;
  if (!batchmill::is_implausible(rows, container_bytes(rows / kKiB))) return false;
  int64_t bytes = 0;
  for (const SourcePtr& one : require_readable()) bytes += one->size();
  return batchmill::is_implausible(rows, bytes);
}

std::vector<SourcePtr> StoredArray::require_readable() const {
  const int64_t chunk_bytes = product(chunk) * type.size;
  if (!filters.empty() && chunk_bytes > kMostChunkBytes) {
    fail<FormatError>("{}: its chunks of {} are over the limit of {}", origin,
                      bytes_text(chunk_bytes), bytes_text(kMostChunkBytes));
  }
  return {source};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides move from it.
ColumnPtr StoredArray::variable_column(Selection /*selection*/) const {
  fail<FormatError>("{}: its type ({}) has no column form", origin, type.text);
}

void StoredArray::read_through_library(const std::vector<std::string>& /*members*/,
                                       const Shape& /*start*/, const Shape& /*count*/,
                                       const Shape& /*out_shape*/, const Shape& /*start_in_out*/,
                                       std::byte* /*out*/) const {
  fail<Damage>("its type ({}) cannot be read as it is stored", type.text);
}

}  // namespace batchmill
