#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/cropping.h"
#include "core/derived_column.h"
#include "core/dtype.h"
#include "dataset/base_columns.h"
#include "dataset/conform.h"

namespace batchmill {
namespace {

// A Target casts whatever is put into it.
class RoundedColumn final : public ForwardingColumn, public Croppable {
 public:
  using ForwardingColumn::ForwardingColumn;

  Identity identity() const override { return Identity::of("rounded", base()); }

  ColumnPtr cropped(Cropping& cropping) const override {
    return cropped_over<RoundedColumn>(*this, shared_base(), cropping);
  }
};

std::vector<double> as_doubles(const std::byte* items, DType dtype, int64_t count) {
  std::vector<double> numbers(count);
  convert(items, dtype, reinterpret_cast<std::byte*>(numbers.data()), DType::Float64, count);
  return numbers;
}

// The rows are staged as they are stored, since the elements of a Target cannot be diverted.
class NarrowedColumn final : public ForwardingColumn, public Croppable {
 public:
  using ForwardingColumn::ForwardingColumn;

  Layout layout() const override {
    Layout layout = base().layout();
    // A transposed matrix would take a pass to tell its rows' sizes.
    if (!layout.transposed) layout.staging_bytes += mean_row_bytes(base());
    return layout;
  }

  Identity identity() const override { return Identity::of("narrowed", base()); }

  ColumnPtr cropped(Cropping& cropping) const override {
    return cropped_over<NarrowedColumn>(*this, shared_base(), cropping);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    if (runs.empty() || target.wants_shapes_only()) return base().read(runs, target, job);
    const std::vector<Run> packed = staging_runs(runs);
    const int64_t slots = rows_in(runs);
    Rows staged = allocate_rows(base(), packed, job.memory());
    if (staged.indices && staged.index_dtype != target.rows.index_dtype) {
      staged.index_dtype = target.rows.index_dtype;
      staged.indices = job.memory().array(staged.index_dtype, {staged.offsets()[slots]}).data;
    }
    base().read(packed, {staged, target.renumbering, {}, target.nesting + 1, target.zeroed}, job);

    const int64_t bytes = 1 + (staged.at(slots) - staged.values.get());
    const int64_t task_rows =
        std::max<int64_t>(1, share(slots, std::min(bytes, kTaskBytes), bytes));
    finish_staged(*this, runs, task_rows, target.nesting, job,
                  [this, staged, target](int64_t first, const Run& run) {
                    copy(staged, first, run, target);
                  });
  }

 private:
  static constexpr int64_t kTaskBytes = 64 * kKiB;

  void copy(const Rows& staged, int64_t first, const Run& run, const Target& target) const {
    const bool is_dense = field().kind == Kind::Dense;
    const int64_t from = is_dense ? first : staged.offsets()[first];
    const int64_t to = is_dense ? run.slot : target.rows.offsets()[run.slot];
    const int64_t elements = is_dense ? run.count : staged.offsets()[first + run.count] - from;
    if (is_matrix(field())) {
      std::copy_n(staged.sizes() + 2 * first, 2 * run.count, target.rows.sizes() + 2 * run.slot);
    }
    const int64_t count = elements * staged.width;
    if (count == 0) return;
    if (staged.indices) {
      const int64_t size = item_size(staged.index_dtype);
      std::memcpy(target.rows.indices.get() + to * size, staged.indices.get() + from * size,
                  elements * size);
    }
    const std::vector<std::byte> items = narrowed(staged.at(first), staged.dtype, count);
    (is_dense ? target : target.for_elements())
        .put(to * staged.width, items.data(), field().dtype, count);
  }

  std::vector<std::byte> narrowed(const std::byte* items, DType from, int64_t count) const {
    const DType to = field().dtype;
    std::vector<std::byte> out(count * item_size(to));
    convert(items, from, out.data(), to, count);
    const std::vector<double> before = as_doubles(items, from, count);
    const std::vector<double> after = as_doubles(out.data(), to, count);
    for (int64_t i = 0; i < count; ++i) {
      if (is_float(to) ? std::isfinite(before[i]) == std::isfinite(after[i])
                       : before[i] == after[i])
        continue;
      fail<Damage>("it holds {}, which does not fit the {} of like=", before[i], dtype_name(to));
    }
    return out;
  }
};

}  // namespace

ColumnPtr retyped_column(ColumnPtr column, DType dtype) {
  Field field = column->field();
  const DType own = std::exchange(field.dtype, dtype);
  if (own == dtype) return column;
  if (is_complex(own) && !is_complex(dtype)) {
    fail<ValueError>("{} is {}, but like= has {}", column->origin(), dtype_name(own),
                     dtype_name(dtype));
  }
  if (dtype >= DType::Float32 || promote(own, dtype) == dtype) {
    return std::make_shared<RoundedColumn>(std::move(field), std::move(column));
  }
  return std::make_shared<NarrowedColumn>(std::move(field), std::move(column));
}

}  // namespace batchmill
