#include "dataset/adapted_columns.h"

#include <algorithm>
#include <limits>

#include "core/cropping.h"
#include "core/derived_column.h"
#include "core/dtype.h"
#include "core/string_slots.h"
#include "dataset/base_columns.h"
#include "dataset/concat_column.h"
#include "dataset/row_sink.h"

namespace batchmill {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// Marks the zeros as ignored. Counting them beforehand would take a pass over the data.
template <class T, class Index>
void number_entries(const T* values, int64_t first_column, int64_t count, const std::int32_t* map,
                    Index* out) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t column = first_column + i;
    const auto index = static_cast<Index>(map ? map[column] : column);
    out[i] = values[i] == T{} ? kIgnored<Index> : index;
  }
}

class DenseAsSparse final : public ForwardingColumn {
 public:
  using ForwardingColumn::ForwardingColumn;

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::fill_n(out, rows.size(), field().shape[0]);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const int64_t width = field().shape[0];
    if (width == 0) return;
    const std::int32_t* map = target.renumbering ? target.renumbering->data() : nullptr;
    const auto store = [target, map, flat = target.for_elements()](int64_t slot, int64_t column,
                                                                   const std::byte* items,
                                                                   DType dtype, int64_t count) {
      const int64_t at = target.rows.offsets()[slot] + column;
      flat.put(at, items, dtype, count);
      visit_dtype(target.rows.dtype, [&]<class T>(T) {
        visit_indices(target.rows, [&](auto* indices) {
          number_entries(reinterpret_cast<const T*>(target.rows.values.get()) + at, column, count,
                         map, indices + at);
        });
      });
    };
    base().read(runs, diverted_by_row(target, width, store), job);
  }

  Identity identity() const override {
    return Identity::of("as sparse", base()).ignoring_entries();
  }
};

class NotedColumn final : public ForwardingColumn, public Croppable {
 public:
  NotedColumn(const ColumnPtr& base, std::function<void(Layout&)> note)
      : ForwardingColumn(base->field(), base), note_(std::move(note)) {}

  Layout layout() const override {
    Layout layout = base().layout();
    note_(layout);
    return layout;
  }

  void add_note(Layout& layout) const { note_(layout); }

  Identity identity() const override { return base().identity(); }

  ColumnPtr cropped(Cropping& cropping) const override {
    const ColumnPtr smaller = batchmill::cropped(shared_base(), cropping);
    return smaller ? std::make_shared<NotedColumn>(smaller, note_) : nullptr;
  }

 private:
  std::function<void(Layout&)> note_;
};

void add_notes(const Column& column, Layout& layout) {
  if (const auto* traceable = dynamic_cast<const Traceable*>(&column)) {
    for (const ConcatPart& base : traceable->provenance().bases) add_notes(*base.column, layout);
  }
  if (const auto* noted = dynamic_cast<const NotedColumn*>(&column)) noted->add_note(layout);
}

class NullableColumn final : public DerivedColumn, public Traceable {
 public:
  using DerivedColumn::DerivedColumn;

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    inputs()[0]->lengths(rows, out);
  }

  Identity identity() const override { return Identity::of("nullable", inputs()); }
  Provenance provenance() const override { return {.masked = inputs()[0]->field().dtype}; }

 private:
  void compute(std::span<const Rows> staged, int64_t first, const Run& run,
               const Target& target) const override {
    const Rows& values = staged[0];
    const Rows& mask = staged[1];
    const auto* nan = reinterpret_cast<const std::byte*>(&kNaN);
    const int64_t flag_bytes = mask.stride();
    for (int64_t i = 0; i < run.count; ++i) {
      const std::byte* flag = mask.at(first + i);
      const bool missing =
          std::any_of(flag, flag + flag_bytes, [](std::byte part) { return part != std::byte{0}; });
      if (field().kind != Kind::String) {
        target.put(run.slot + i, missing ? nan : values.at(first + i),
                   missing ? DType::Float32 : values.dtype, 1);
      } else if (missing) {
        target.rows.sizes()[run.slot + i] = Rows::kMissing;
      } else {
        StringWriter writer(field(), target.rows, run.slot + i);
        visit_strings(field(), values, first + i, [&](std::string_view text) { writer.add(text); });
      }
    }
  }
};

// Each row is the same: `row_` if the field is dense, and else a missing string.
class RepeatedColumn final : public MemoryColumn {
 public:
  RepeatedColumn(Field field, Array row, int64_t rows, std::string origin)
      : MemoryColumn(std::move(field), rows, std::move(origin)), row_(std::move(row)) {}

  Layout layout() const override { return {.in_memory = true}; }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::fill_n(out, rows.size(), 0);
  }

  Identity identity() const override {
    const int64_t bytes = row_.data ? row_.size() * item_size(row_.dtype) : 0;
    return Identity::of("repeated", std::span(row_.data.get(), bytes));
  }

 private:
  void copy(const Run& run, const Target& target) const override {
    const int64_t width = width_of(field());
    for (int64_t slot = run.slot; slot < run.slot + run.count; ++slot) {
      if (field().kind == Kind::String) {
        target.rows.sizes()[slot] = Rows::kMissing;
      } else {
        target.put(slot * width, row_.data.get(), row_.dtype, width);
      }
    }
  }

  Array row_;
};

}  // namespace

ColumnPtr as_sparse(ColumnPtr matrix) {
  Field field = matrix->field();
  if (field.kind == Kind::Sparse) return matrix;
  if (field.kind != Kind::Dense || field.shape.size() != 1 || field.shape[0] > INT32_MAX) {
    fail<ValueError>("{}: expected a matrix, found {}", matrix->origin(), type_text(field));
  }
  field.kind = Kind::Sparse;
  return std::make_shared<DenseAsSparse>(std::move(field), std::move(matrix));
}

ColumnPtr with_columns(const ColumnPtr& matrix, IndexMap map, Names names) {
  ColumnPtr sparse = as_sparse(matrix);
  Field field = sparse->field();
  field.shape = {std::ssize(*names)};
  field.columns = std::move(names);
  return concat_column(std::move(field), {{std::move(sparse), std::move(map)}});
}

ColumnPtr noted_column(const ColumnPtr& column, std::function<void(Layout&)> note) {
  return std::make_shared<NotedColumn>(column, std::move(note));
}

Layout noted_layout(const Column& column) {
  Layout layout;
  add_notes(column, layout);
  return layout;
}

ColumnPtr nullable_column(ColumnPtr values, ColumnPtr mask) {
  const Field& own = values->field();
  if (!own.shape.empty() || !mask->field().shape.empty() || mask->field().kind != Kind::Dense) {
    fail<FormatError>("{}: expected one value and one flag a row, found {} and {}",
                      values->origin(), type_text(own), type_text(mask->field()));
  }
  Field field{.kind = own.kind, .dtype = own.dtype};
  if (own.kind == Kind::Dense) {
    field.dtype = is_integer(own.dtype) ? DType::Float64 : promote(own.dtype, DType::Float32);
  }
  return std::make_shared<NullableColumn>(std::move(field),
                                          std::vector{std::move(values), std::move(mask)});
}

ColumnPtr repeated_column(Array row, int64_t rows, std::string origin) {
  Field field{.dtype = row.dtype, .shape = row.shape};
  return std::make_shared<RepeatedColumn>(std::move(field), std::move(row), rows,
                                          std::move(origin));
}

ColumnPtr missing_column(const Field& like, int64_t rows, std::string origin) {
  if (like.kind == Kind::String) {
    return std::make_shared<RepeatedColumn>(Field{.kind = Kind::String}, Array{}, rows,
                                            std::move(origin));
  }
  if (like.categories) {
    const Array code = Array::copy_of(std::vector<int64_t>{-1}).reshaped({});
    return categorical_column(repeated_column(code, rows, std::move(origin)), {});
  }
  const std::vector nans(product(like.shape), kNaN);
  return repeated_column(Array::copy_of(nans).reshaped(like.shape), rows, std::move(origin));
}

}  // namespace batchmill
