#include "dataset/coordinates.h"

#include <algorithm>
#include <numeric>

#include "dataset/memory_columns.h"

namespace batchmill {

ColumnPtr column_of_entries(const std::string& origin, int64_t height, int64_t width,
                            std::span<const std::int32_t> rows,
                            std::span<const std::int32_t> columns, const Array& values) {
  const int64_t count = values.size();
  if (std::ssize(rows) != count || std::ssize(columns) != count) {
    fail<FormatError>("{}: it has {} values, but {} row and {} column numbers", origin, count,
                      rows.size(), columns.size());
  }
  std::vector<int64_t> next(height + 1);
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] < 0 || rows[i] >= height || columns[i] < 0 || columns[i] >= width) {
      fail<FormatError>("{}: entry {} lies at ({}, {}), outside its shape ({}, {})", origin, i,
                        rows[i], columns[i], height, width);
    }
    ++next[rows[i] + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  const Csr csr{Array::empty(values.dtype, {count}), Array::empty(DType::Int32, {count}),
                Array::copy_of(next), width};
  const auto indices = csr.indices.values<std::int32_t>();
  const int64_t size = item_size(values.dtype);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = next[rows[i]]++;
    indices[place] = columns[i];
    std::copy_n(values.data.get() + i * size, size, csr.data.data.get() + place * size);
  }
  return memory_column(csr, origin);
}

}  // namespace batchmill
