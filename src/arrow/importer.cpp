#include "arrow/importer.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "arrow/decoder.h"
#include "arrow/labels.h"
#include "core/host.h"
#include "core/mapped.h"
#include "core/text.h"
#include "dataset/base_columns.h"
#include "dataset/composite_columns.h"
#include "dataset/take.h"

namespace batchmill {
namespace arrow {
namespace {

using Leaves = std::vector<DecodedField>;

// A stream, read to its end.
struct Decoded {
  /// The selected ones among the leaves.
  std::vector<size_t> chosen;
  /// As the type alone gives them, with no rows.
  Leaves empty;
  /// Of each record batch that has rows.
  std::vector<Leaves> batches;
};

void check(int status, ArrowArrayStream& stream) {
  if (status == 0) return;
  const char* message = stream.get_last_error(&stream);
  fail<Error>("cannot read the Arrow stream: {}", message ? message : std::strerror(status));
}

Decoded read_stream(ArrowArrayStream* given, const ImportOptions& options) {
  if (!given || !given->release) fail<ValueError>("the Arrow stream has been released");
  Owned<ArrowArrayStream> stream;
  std::swap<ArrowArrayStream>(stream, *given);
  Owned<ArrowSchema> schema;
  check(stream.get_schema(&stream, &schema), stream);

  std::vector<std::string> names;
  for (DecodedField& field : decode({&schema}, [](const std::string&) { return false; })) {
    names.push_back(std::move(field.name));
  }
  if (names.empty() || (options.fields && options.fields->empty())) {
    fail<ValueError>("expected at least one field");
  }
  Decoded decoded{select_names(names, options.fields.value_or(std::vector<std::string>{""}))};
  std::set<std::string> wanted;
  for (const size_t i : decoded.chosen) wanted.insert(names[i]);
  const auto leaves_of = [&](const Stretch& batch) {
    return decode(
        batch, [&](const std::string& name) { return wanted.contains(name); },
        [&](const std::string& name) { return options.class_names.contains(name); });
  };
  decoded.empty = leaves_of({&schema});
  for (;;) {
    check_interrupt();
    const auto batch = std::make_shared<Owned<ArrowArray>>();
    check(stream.get_next(&stream, batch.get()), stream);
    if (!batch->release) return decoded;
    if (batch->length == 0) continue;
    decoded.batches.push_back(
        leaves_of({&schema, batch.get(), batch->offset, batch->length, batch}));
  }
}

// Leaf i of all batches. Writers keep text in binary columns too, as `to_arrow` does with strings
// of fixed length, so such a column is bytes only if some value is no text.
ColumnPtr whole_column(const std::vector<Leaves>& batches, size_t i, const ImportOptions& options) {
  const std::string& name = batches[0][i].name;
  const auto parts = mapped(batches, [&](const Leaves& leaves) { return leaves[i].column; });
  ColumnPtr column = join_batches(name, parts);
  if (const auto names = options.class_names.find(name); names != options.class_names.end()) {
    return with_class_names(column, names->second);
  }
  Field field = column->field();
  if (!field.binary || std::ranges::count(options.binary, name) > 0) return column;
  field.binary = !std::ranges::all_of(batches, [&](const Leaves& one) { return one[i].is_text(); });
  return described_column(column, std::move(field));
}

// Rows that were picked before we saw them are the data itself, and not a view: neither a shuffle
// nor a saved state depends on where they lie in the buffers.
class Picked final : public ForwardingColumn {
 public:
  explicit Picked(const ColumnPtr& taken) : ForwardingColumn(taken->field(), taken) {}

  Blocks blocks(int64_t rows_each) const override { return Blocks::regular(rows(), 1, rows_each); }

  Layout layout() const override {
    Layout layout = base().layout();
    layout.view_key = 0;
    return layout;
  }
};

Table pick_rows(const Table& table, std::vector<int64_t> rows) {
  normalize_rows(rows, table.rows);
  Table picked = take_rows(table, std::move(rows));
  for (NamedColumn& named : picked.columns) named.column = std::make_shared<Picked>(named.column);
  return picked;
}

}  // namespace

Dataset import_stream(ArrowArrayStream* stream, const ImportOptions& options) {
  Decoded decoded = read_stream(stream, options);
  std::vector<Leaves>& batches = decoded.batches;
  if (batches.empty()) batches.push_back(decoded.empty);
  std::vector<NamedColumn> columns;
  std::vector<std::string> left_out;
  for (const size_t i : decoded.chosen) {
    const std::string& name = decoded.empty[i].name;
    const auto bad = std::ranges::find_if(batches, [&](const auto& one) { return !one[i].column; });
    if (bad == batches.end()) {
      columns.push_back({name, whole_column(batches, i, options)});
    } else if (options.fields && std::ranges::count(*options.fields, name) > 0) {
      fail<TypeError>("{}: {}", name, (*bad)[i].problem);
    } else {
      left_out.push_back(fmt::format("{} ({})", name, (*bad)[i].problem));
    }
  }
  if (columns.empty()) fail<TypeError>("nothing can be a field: {}", join(left_out, "; ", 5));
  if (!left_out.empty()) warn("from_arrow: left out " + join(left_out, "; ", 5));
  // It is one segment: where record batches end is an accident, and must not cut windows.
  Table table = Table::of(std::move(columns));
  return Dataset(options.rows ? pick_rows(table, *options.rows) : std::move(table));
}

std::vector<bool> irregular_batches(ArrowArrayStream* stream, const ImportOptions& options) {
  const Decoded decoded = read_stream(stream, options);
  return mapped(decoded.batches, [&](const Leaves& leaves) {
    return std::ranges::any_of(
        decoded.chosen, [&](size_t i) { return decoded.empty[i].column && !leaves[i].column; });
  });
}

}  // namespace arrow

Dataset from_arrow(ArrowArrayStream* stream,
                   const std::optional<std::vector<std::string>>& fields) {
  return arrow::import_stream(stream, {fields});
}

}  // namespace batchmill
