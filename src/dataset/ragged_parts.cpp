#include "dataset/ragged_parts.h"

#include <algorithm>

#include "dataset/base_columns.h"
#include "dataset/composite_columns.h"
#include "dataset/row_sink.h"

namespace batchmill {
namespace {

using Form = RaggedParts::Form;

std::vector<int64_t> sum_lengths(const Column& column, int64_t longest) {
  std::vector<int64_t> offsets = read_integers(column);
  int64_t total = 0;
  for (size_t row = 0; row < offsets.size(); ++row) {
    const int64_t length = std::exchange(offsets[row], total);
    if (length < 0 || length > longest || __builtin_add_overflow(total, length, &total)) {
      fail<FormatError>("{} holds the length {} in row {}; expected 0 to {}", column.origin(),
                        length, row, longest);
    }
  }
  offsets.reserve(offsets.size() + 1);  // Growing by itself would double it.
  offsets.push_back(total);
  return offsets;
}

std::vector<int64_t> flat_offsets(const Column& values, const Column& bounds, Form form) {
  std::vector<int64_t> offsets =
      form == Form::Lengths ? sum_lengths(bounds, values.rows()) : read_integers(bounds);
  if (form == Form::Starts || form == Form::Ends) offsets.reserve(offsets.size() + 1);
  if (form == Form::Starts) offsets.push_back(values.rows());
  if (form == Form::Ends) offsets.insert(offsets.begin(), 0);
  // Taking one convention for another would otherwise lose the first or last row without a word.
  if (std::ranges::is_sorted(offsets) && (offsets[0] != 0 || offsets.back() != values.rows())) {
    fail<FormatError>("{} covers the values from {} to {}, but {} has {}{}", bounds.origin(),
                      offsets[0], offsets.back(), values.origin(), values.rows(),
                      form == Form::Offsets
                          ? "; if it has one entry for each row, declare it as starts or ends"
                          : "");
  }
  return offsets;
}

// The first items of each row of a dense column.
class UnpaddedColumn final : public ForwardingColumn {
 public:
  UnpaddedColumn(Field field, ColumnPtr padded, OffsetsPtr offsets)
      : ForwardingColumn(std::move(field), std::move(padded)), offsets_(std::move(offsets)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    offsets_->lengths(rows, out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const auto store = [target](int64_t slot, int64_t first, const std::byte* items, DType dtype,
                                int64_t count) {
      const Rows& rows = target.rows;
      const int64_t real = std::min(count, rows.length(slot) * rows.width - first);
      if (real > 0) target.put(rows.offsets()[slot] * rows.width + first, items, dtype, real);
    };
    base().read(runs, diverted_by_row(target, width_of(base().field()), store), job);
  }

  Identity identity() const override {
    return Identity::of("unpadded", base(), offsets_->identity());
  }

 private:
  OffsetsPtr offsets_;
};

ColumnPtr unpadded(const ColumnPtr& padded, const ColumnPtr& lengths) {
  Field field = padded->field();
  if (field.kind != Kind::Dense || field.shape.empty()) {
    fail<FormatError>("{}: expected a padded matrix, found one {} a row", padded->origin(),
                      type_text(field));
  }
  if (padded->rows() != lengths->rows()) {
    fail<FormatError>("{} has {} rows, but {} has {}", padded->origin(), padded->rows(),
                      lengths->origin(), lengths->rows());
  }
  field.kind = Kind::Ragged;
  const int64_t longest = std::exchange(field.shape[0], kRaggedAxis);
  auto offsets = std::make_shared<Offsets>(
      padded->rows(), INT64_MAX, lengths->origin(), [=] { return sum_lengths(*lengths, longest); },
      [=] { return Identity::of("lengths", lengths); });
  return std::make_shared<UnpaddedColumn>(std::move(field), padded, std::move(offsets));
}

}  // namespace

ColumnPtr ragged_from_parts(const ColumnPtr& values, const ColumnPtr& bounds, Form form) {
  require_flat_integers(*bounds);
  if (form == Form::Padded) return unpadded(values, bounds);
  const int64_t rows = bounds->rows() - (form == Form::Offsets ? 1 : 0);
  return ragged_column(values, std::make_shared<Offsets>(
                                   rows, values->rows(), bounds->origin(),
                                   [=] { return flat_offsets(*values, *bounds, form); },
                                   [=] { return Identity::of("bounds", bounds, form); }));
}

}  // namespace batchmill
