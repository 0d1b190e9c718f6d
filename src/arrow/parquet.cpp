#include "arrow/parquet.h"

#include <algorithm>
#include <set>

#include "arrow/decoder.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/time_units.h"
#include "formats/arrays/array_formats.h"

namespace batchmill::arrow {
namespace {

using Opener = std::function<ParquetPtr(const SourcePtr&)>;

class LeafColumns {
 public:
  LeafColumns(const Input& input, const Opener& open) {
    RowGroups groups{input.source, open(input.source), {0}};
    for (const int64_t rows : groups.file->group_rows()) {
      if (rows < 0) fail<Damage>("a row group has {} rows", rows);
      groups.starts.push_back(sum(groups.starts.back(), rows));
    }
    Owned<ArrowSchema> schema;
    groups.file->schema(&schema);
    leaves_ = decode({&schema}, [](const std::string&) { return true; });
    groups_ = std::make_shared<const RowGroups>(std::move(groups));
  }

  int64_t rows() const { return groups_->starts.back(); }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(leaves_.size());
    for (const DecodedField& leaf : leaves_) all.push_back(leaf.name);
    return all;
  }

  // Its column, or else why there is none.
  DecodedField open(size_t number) const {
    const DecodedField& leaf = leaves_[number];
    const auto refusal = [&](std::string why) {
      return DecodedField{leaf.name, {}, std::move(why)};
    };
    if (!leaf.column) return refusal(leaf.problem);
    const Field& field = leaf.column->field();
    if (is_matrix(field)) return refusal("lists of lists are not read from Parquet");
    // Each row group has categories of its own.
    if (field.categories) return refusal("categories in a struct are not read from Parquet");
    ParquetFile::Leaf stored = groups_->file->leaf(number);
    if (!stored.problem.empty()) return refusal(stored.problem);
    const ColumnPtr column = parquet_column(groups_, number, std::move(stored), field,
                                            groups_->source->name() + ": " + leaf.name);
    return {leaf.name, leaf.time_unit.empty() ? column : with_time_unit(column, leaf.time_unit)};
  }

 private:
  std::shared_ptr<const RowGroups> groups_;
  std::vector<DecodedField> leaves_;
};

Table table_of(const LeafColumns& leaves, const std::string& file, const OpenOptions& options) {
  const std::vector<std::string> names = leaves.names();
  if (names.empty()) return Table::of({});
  const std::vector<std::string> asked = options.fields.value_or(std::vector<std::string>{""});
  std::vector<size_t> chosen;
  try {
    chosen = select_names(names, asked);
  } catch (const KeyError& error) {
    fail<KeyError>("{}: {}", file, error.what());
  }
  const std::multiset<std::string_view> all(names.begin(), names.end());
  std::vector<NamedColumn> columns;
  std::vector<std::string> left_out;
  for (const size_t number : chosen) {
    const DecodedField leaf = leaves.open(number);
    if (all.count(leaf.name) > 1) {
      fail<FormatError>("{}: several columns are named '{}'; select others with fields=", file,
                        leaf.name);
    }
    if (leaf.column) {
      columns.push_back({leaf.name, leaf.column});
    } else if (std::ranges::count(asked, leaf.name) > 0) {
      fail<FormatError>("{}: {}: {}", file, leaf.name, leaf.problem);
    } else {
      left_out.push_back(fmt::format("{} ({})", leaf.name, leaf.problem));
    }
  }
  if (columns.empty()) {
    fail<FormatError>("{}: nothing in it can be a field: {}", file, join(left_out, "; ", 5));
  }
  if (!left_out.empty()) warn(fmt::format("{}: left out {}", file, join(left_out, "; ", 5)));
  return Table::of(std::move(columns));
}

std::vector<StoredItem> items_of(const LeafColumns& leaves) {
  std::vector<StoredItem> items;
  for (size_t number = 0, count = leaves.names().size(); number < count; ++number) {
    const DecodedField leaf = leaves.open(number);
    items.push_back(leaf.column ? item_of({leaf.name, leaf.column})
                                : StoredItem{leaf.name, {leaves.rows()}, "", "", leaf.problem});
  }
  return items;
}

}  // namespace

Format parquet_format(const Opener& open) {
  return {.name = "Parquet",
          .matches = [](const Input& input) { return is_parquet(input.head); },
          .open =
              [open](const Input& input, const OpenOptions& options) {
                return naming([&] { return input.name; },
                              [&] { return table_of({input, open}, input.name, options); });
              },
          .items =
              [open](const Input& input, const OpenOptions&) {
                return naming([&] { return input.name; }, [&] { return items_of({input, open}); });
              }};
}

}  // namespace batchmill::arrow
