#include "dataset/uneven_rows.h"

#include <algorithm>
#include <numeric>

#include "core/cropping.h"
#include "core/mapped.h"
#include "dataset/base_columns.h"
#include "dataset/row_sink.h"

namespace batchmill {
namespace {

// A dense column as a ragged one, whose rows all happen to be of one size.
class EvenRaggedColumn final : public ForwardingColumn, public Croppable {
 public:
  EvenRaggedColumn(Field ragged, ColumnPtr dense)
      : ForwardingColumn(std::move(ragged), std::move(dense)),
        varying_(std::span(base().field().shape).first(is_matrix(field()) ? 2 : 1)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::fill_n(out, rows.size(), product(varying_));
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    for (const Run& run : runs) {
      for (int64_t slot = run.slot; is_matrix(field()) && slot < run.slot + run.count; ++slot) {
        std::ranges::copy(varying_, target.rows.sizes() + 2 * slot);
      }
    }
    const int64_t width = width_of(base().field());
    if (target.wants_shapes_only() || width == 0) return;
    const auto store = [rows = target.rows, flat = target.for_elements()](
                           int64_t slot, int64_t first, const std::byte* items, DType dtype,
                           int64_t count) {
      flat.put(rows.offsets()[slot] * rows.width + first, items, dtype, count);
    };
    base().read(runs, diverted_by_row(target, width, store), job);
  }

  Identity identity() const override { return Identity::of("even ragged", base()); }

  ColumnPtr cropped(Cropping& cropping) const override {
    return batchmill::cropped(shared_base(), cropping);
  }

 private:
  std::span<const int64_t> varying_;
};

// Rows that vary along their first axis, as matrices that all happen to be of one width.
class EvenWidthColumn final : public ForwardingColumn {
 public:
  using ForwardingColumn::ForwardingColumn;

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    base().lengths(rows, out);
    for (size_t i = 0; i < rows.size(); ++i) out[i] *= width();
  }

  // The base's elements are whole lines, so each run is a target of its own for it.
  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    for (const Run& run : runs) {
      std::vector<int64_t> rows(run.count);
      std::iota(rows.begin(), rows.end(), run.row);
      std::vector<int64_t> offsets(run.count + 1);
      base().lengths(rows, &offsets[1]);
      for (int64_t i = 0; i < run.count; ++i) {
        target.rows.sizes()[2 * (run.slot + i)] = offsets[i + 1];
        target.rows.sizes()[2 * (run.slot + i) + 1] = width();
        offsets[i + 1] += offsets[i];
      }
      if (target.wants_shapes_only()) continue;
      const Rows lines{.count = run.count,
                       .dtype = target.rows.dtype,
                       .width = width_of(base().field()),
                       .values = Buffer(target.rows.values, target.rows.at(run.slot)),
                       .offsets_data = Array::copy_of(offsets).data};
      const Run own{run.row, run.count, 0};
      base().read({&own, 1}, {.rows = lines, .nesting = target.nesting}, job);
    }
  }

  Identity identity() const override { return Identity::of("even width", base()); }

 private:
  int64_t width() const { return base().field().shape[1]; }
};

ColumnPtr with_ragged_shape(ColumnPtr column, const Shape& shape) {
  Field field = column->field();
  if (std::exchange(field.shape, shape) == shape) return column;
  if (std::exchange(field.kind, Kind::Ragged) == Kind::Ragged) {
    return std::make_shared<EvenWidthColumn>(std::move(field), std::move(column));
  }
  return std::make_shared<EvenRaggedColumn>(std::move(field), std::move(column));
}

bool holds_plain_numbers(const Field& field) {
  return (field.kind == Kind::Dense || field.kind == Kind::Ragged) && !field.shape.empty() &&
         !field.categories && !field.columns;
}

using Wanted = std::function<std::optional<Shape>(const std::string&, std::vector<const Field*>)>;

void make_ragged(std::vector<Table>& tables, const Wanted& shape_of) {
  const auto first = std::ranges::find_if(tables, [](const Table& one) { return one.rows > 0; });
  if (first == tables.end()) return;
  const std::vector<std::string> names = first->names();
  for (size_t place = 0; place < names.size(); ++place) {
    std::vector<ColumnPtr*> columns;
    for (Table& table : tables) {
      auto& all = table.columns;
      const auto found = place < all.size() && all[place].name == names[place]
                             ? all.begin() + static_cast<int64_t>(place)
                             : std::ranges::find(all, names[place], &NamedColumn::name);
      if (table.rows > 0 && found != all.end()) columns.push_back(&found->column);
    }
    const std::optional<Shape> shape =
        shape_of(names[place], mapped(columns, [](auto* column) { return &(*column)->field(); }));
    if (!shape) continue;
    for (ColumnPtr* column : columns) *column = with_ragged_shape(*column, *shape);
  }
}

}  // namespace

std::optional<Shape> ragged_shape_of(std::span<const Field* const> fields) {
  Shape shape = fields[0]->shape;
  for (const Field* field : fields) {
    if (!holds_plain_numbers(*field) || field->shape.size() != shape.size()) return std::nullopt;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (field->shape[axis] == shape[axis]) continue;
      if (axis > 1) return std::nullopt;
      shape[0] = shape[axis] = kRaggedAxis;
    }
  }
  return shape[0] == kRaggedAxis ? std::optional(shape) : std::nullopt;
}

void make_uneven_rows_ragged(std::vector<Table>& tables, const std::optional<Schema>& like) {
  make_ragged(tables, [&](const std::string& name, std::vector<const Field*> fields) {
    if (!like || !like->contains(name)) return ragged_shape_of(fields);
    const Field& wanted = (*like)[name];
    fields.push_back(&wanted);
    return ragged_shape_of(fields) == wanted.shape ? std::optional(wanted.shape) : std::nullopt;
  });
}

void make_uneven_bytes_ragged(std::vector<Table>& tables) {
  make_ragged(tables, [](const std::string&, const std::vector<const Field*>& fields) {
    const auto is_ragged = [](const Field* one) { return one->kind == Kind::Ragged; };
    const auto is_bytes = [](const Field* one) {
      return one->dtype == DType::UInt8 && one->shape.size() == 1;
    };
    const bool wanted =
        std::ranges::any_of(fields, is_ragged) || std::ranges::all_of(fields, is_bytes);
    return wanted ? ragged_shape_of(fields) : std::nullopt;
  });
}

bool is_even_within_segments(const ColumnPtr& column) {
  if (dynamic_cast<const EvenRaggedColumn*>(column.get())) return true;
  const auto* view = dynamic_cast<const Traceable*>(column.get());
  const std::vector<ConcatPart> bases = view ? view->provenance().bases : std::vector<ConcatPart>{};
  return !bases.empty() && std::ranges::all_of(bases, is_even_within_segments, &ConcatPart::column);
}

}  // namespace batchmill
