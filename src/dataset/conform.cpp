#include "dataset/conform.h"

#include <algorithm>
#include <numeric>

#include "core/labels.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/categories.h"
#include "dataset/lookup.h"
#include "dataset/memory_columns.h"

namespace batchmill {
namespace {

[[noreturn]] void refuse(const Column& column, const Field& like) {
  fail<ValueError>("{} is {}, but like= has {}", column.origin(), type_text(column.field()),
                   type_text(like));
}

ColumnPtr with_codes_of(ColumnPtr column, const Field& like, UnseenLabel unseen) {
  if (!column->field().categories) {
    if (!holds_labels(column->field())) refuse(*column, like);
    column = coded_column(read_coded(*column), column->origin());
  }
  const std::vector<Label>& own = *column->field().categories;
  std::vector<std::int32_t> map = places_among(own, *like.categories, column->origin(), "like=");
  // Two classes may share a name, and only the very same list can tell them apart.
  if (own == *like.categories) std::iota(map.begin(), map.end(), 0);
  // Files that were cut from an atlas list many categories that no row has.
  if (unseen == UnseenLabel::Error && std::ranges::count(map, -1) > 0) {
    if (const std::string text = unplaced_text(read_integers(*column), own, map); !text.empty()) {
      fail<ValueError>("{}: like= lacks {}; unseen=\"missing\" reads them as -1", column->origin(),
                       text);
    }
  }
  Field field = column->field();
  field.categories = like.categories;
  field.ordered = like.ordered;
  const auto shared = std::make_shared<const std::vector<std::int32_t>>(std::move(map));
  return concat_column(std::move(field), {{std::move(column), shared}});
}

ColumnPtr labels_column(const std::vector<Label>& labels, bool as_text, const std::string& origin) {
  std::vector<std::string> texts;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const Label& label : labels) {
    if (as_text) {
      texts.push_back(std::get<std::string>(label));
    } else if (const auto* real = std::get_if<double>(&label)) {
      reals.push_back(*real);
    } else {
      const auto* flag = std::get_if<bool>(&label);
      integers.push_back(flag ? int64_t{*flag ? 1 : 0} : std::get<int64_t>(label));
      reals.push_back(static_cast<double>(integers.back()));
    }
  }
  if (as_text) return memory_column(Strings::copy_of(texts), origin);
  const bool are_whole = integers.size() == reals.size();
  return memory_column(are_whole ? Array::copy_of(integers) : Array::copy_of(reals), origin);
}

// Writers store a column as a categorical or plainly, depending on how many of its values repeat.
ColumnPtr without_codes(const ColumnPtr& column, const Field& like) {
  Field field = column->field();
  const bool wants_text = like.kind == Kind::String;
  const auto is_wanted = [&](const Label& label) { return is_text(label) == wants_text; };
  if (!wants_text && column->layout().named_integers) {
    field.categories = nullptr;
    return described_column(column, std::move(field));
  }
  if (!std::ranges::all_of(*field.categories, is_wanted)) refuse(*column, like);
  return lookup_column(labels_column(*field.categories, wants_text, column->origin()),
                       std::make_shared<const std::vector<int64_t>>(read_integers(*column)));
}

}  // namespace

ColumnPtr conformed(ColumnPtr column, const Field& like, UnseenLabel unseen) {
  if (column->field().shape != like.shape) refuse(*column, like);
  if (like.categories) return with_codes_of(std::move(column), like, unseen);
  if (column->field().categories) column = without_codes(column, like);
  if (like.kind == Kind::Sparse && column->field().kind == Kind::Dense) column = as_sparse(column);
  Field own = column->field();
  if ((own.kind == Kind::String) != (like.kind == Kind::String)) refuse(*column, like);
  if (!own.enum_values.empty() && !like.enum_values.empty() &&
      !std::ranges::is_permutation(own.enum_values, like.enum_values)) {
    fail<ValueError>("{} has other enum members than like=", column->origin());
  }
  if (own.enum_values != like.enum_values || (own.columns && !like.columns)) {
    own.enum_values = like.enum_values;
    own.columns = like.columns;
    column = described_column(column, std::move(own));
  }
  return retyped_column(std::move(column), like.dtype);
}

}  // namespace batchmill
