#include "dataset/memory_columns.h"

#include <algorithm>

#include "core/extents.h"
#include "core/string_slots.h"
#include "core/text.h"
#include "dataset/base_columns.h"
#include "dataset/composite_columns.h"

namespace batchmill {
namespace {

Shape row_shape(const Shape& shape, const std::string& origin) {
  if (shape.empty()) fail<ValueError>("{}: expected an array with rows, found a scalar", origin);
  return {shape.begin() + 1, shape.end()};
}

class ArrayColumn final : public MemoryColumn {
 public:
  ArrayColumn(Field field, Array array, const std::string& origin)
      : MemoryColumn(std::move(field), array.shape[0], origin),
        array_(std::move(array)),
        width_(width_of(this->field())) {}

 private:
  void copy(const Run& run, const Target& target) const override {
    target.put(run.slot * width_, array_.data.get() + run.row * width_ * item_size(array_.dtype),
               array_.dtype, run.count * width_);
  }

  Array array_;
  int64_t width_;
};

class StringColumn final : public MemoryColumn {
 public:
  StringColumn(Field field, Strings strings, OffsetsPtr offsets, const std::string& origin)
      : MemoryColumn(std::move(field), strings.shape[0], origin),
        strings_(std::move(strings)),
        offsets_(std::move(offsets)),
        per_row_(product(this->field().shape)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const std::vector<int64_t>& at = offsets_->get();
    const int64_t framing = string_row_bytes(field(), 0);
    for (const int64_t row : rows) *out++ = framing + at[(row + 1) * per_row_] - at[row * per_row_];
  }

 private:
  void copy(const Run& run, const Target& target) const override {
    const std::vector<int64_t>& at = offsets_->get();
    const char* bytes = reinterpret_cast<const char*>(strings_.bytes.data.get());
    for (int64_t row = run.row, slot = run.slot; row < run.row + run.count; ++row, ++slot) {
      StringWriter writer(field(), target.rows, slot);
      for (int64_t i = row * per_row_; i < (row + 1) * per_row_; ++i) {
        writer.add({bytes + at[i], bytes + at[i + 1]});
      }
      if (strings_.missing && strings_.missing->data.get()[row] != std::byte{0}) {
        target.rows.sizes()[slot] = Rows::kMissing;
      }
    }
  }

  Strings strings_;
  OffsetsPtr offsets_;
  int64_t per_row_;
};

class MatrixColumn final : public ForwardingColumn {
 public:
  MatrixColumn(Field field, ColumnPtr cells, Array shapes)
      : ForwardingColumn(std::move(field), std::move(cells)), shapes_(std::move(shapes)) {}

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const int64_t* shapes = shapes_.values<const int64_t>().data();
    for (const Run& run : runs) {
      std::copy_n(shapes + 2 * run.row, 2 * run.count, target.rows.sizes() + 2 * run.slot);
    }
    if (!target.wants_shapes_only()) base().read(runs, target, job);
  }

 private:
  Array shapes_;
};

ColumnPtr column_over(const Array& array, const std::string& origin) {
  Field field{.dtype = array.dtype, .shape = row_shape(array.shape, origin)};
  return std::make_shared<ArrayColumn>(std::move(field), array, origin);
}

ColumnPtr column_over(const Csr& csr, const std::string& origin) {
  const ColumnPtr data = column_over(csr.data, origin + "/data");
  return sparse_column(
      origin, data, column_over(csr.indices, origin + "/indices"),
      Offsets::from_column(column_over(csr.indptr, origin + "/indptr"), data->rows()), csr.columns);
}

ColumnPtr column_over(const Ragged& ragged, const std::string& origin) {
  const ColumnPtr values = column_over(ragged.values, origin);
  const ColumnPtr column = ragged_column(
      values,
      Offsets::from_column(column_over(ragged.offsets, origin + "/offsets"), values->rows()));
  return ragged.shapes ? matrix_column(column, *ragged.shapes) : column;
}

ColumnPtr column_over(const Strings& strings, const std::string& origin) {
  Field field{
      .kind = Kind::String, .shape = row_shape(strings.shape, origin), .binary = strings.binary};
  if (product(strings.shape) != strings.size()) {
    fail<ValueError>("{}: {} strings do not fill the shape {}", origin, strings.size(),
                     shape_text(strings.shape));
  }
  if (strings.missing && (!field.shape.empty() || strings.missing->size() != strings.size())) {
    fail<ValueError>("{}: missing values need one string and one flag a row", origin);
  }
  auto offsets =
      Offsets::from_column(column_over(strings.offsets, origin + "/offsets"), strings.bytes.size());
  return std::make_shared<StringColumn>(std::move(field), strings, std::move(offsets), origin);
}

ColumnPtr column_over(int64_t /*scalar*/, const std::string& origin) {
  fail<ValueError>("{}: expected an array with rows, found a scalar", origin);
}

}  // namespace

void MemoryColumn::read(std::span<const Run> runs, const Target& target, ReadJob& job) const {
  const int64_t row_bytes = std::max<int64_t>(8, decoded_bytes(field(), 1, 16));
  for (auto& group : split_runs(runs, std::max<int64_t>(1, job.read_bytes() / row_bytes))) {
    job.add([this, target, pieces = std::move(group)](Scratch&) {
      for (const Run& piece : pieces)
        naming([&] { return origin(); }, [&] { copy(piece, target); });
    });
  }
}

ColumnPtr matrix_column(ColumnPtr cells, Array shapes) {
  if (shapes.dtype != DType::Int64 || shapes.shape != Shape{cells->rows(), 2}) {
    fail<ValueError>("{}: expected int64 shapes of ({}, 2), found {} of {}", cells->origin(),
                     cells->rows(), dtype_name(shapes.dtype), shape_text(shapes.shape));
  }
  scan_rows(cells->rows(), [&](std::span<const int64_t> rows) {
    std::vector<int64_t> counts(rows.size());
    cells->lengths(rows, counts.data());
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto shape = shapes.values<const int64_t>().subspan(2 * rows[i], 2);
      if (shape[0] < 0 || shape[1] < 0 || __int128_t{shape[0]} * shape[1] != counts[i]) {
        fail<ValueError>("{}: row {} has {} values, which do not fill {} by {}", cells->origin(),
                         rows[i], counts[i], shape[0], shape[1]);
      }
    }
    return true;
  });
  Field field = cells->field();
  field.shape.insert(field.shape.begin(), kRaggedAxis);
  return std::make_shared<MatrixColumn>(std::move(field), std::move(cells), std::move(shapes));
}

ColumnPtr memory_column(const Value& value, const std::string& origin) {
  return std::visit([&](const auto& form) { return column_over(form, origin); }, value);
}

}  // namespace batchmill
