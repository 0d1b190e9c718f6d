#include <algorithm>
#include <cstring>
#include <set>

#include "arrow/decoder.h"
#include "batchmill/arrow.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/concat.h"

namespace batchmill {
namespace {

using arrow::DecodedField;
using arrow::Owned;
using Names = std::vector<std::string>;

void check(int status, ArrowArrayStream& stream) {
  if (status == 0) return;
  const char* message = stream.get_last_error(&stream);
  fail<Error>("cannot read the Arrow stream: {}", message ? message : std::strerror(status));
}

// The leaves of each record batch that has rows, or of an empty one if none has.
std::vector<std::vector<DecodedField>> read_batches(ArrowArrayStream& stream,
                                                    const ArrowSchema& schema,
                                                    const std::set<std::string>& names) {
  const auto wanted = [&](const std::string& name) { return names.contains(name); };
  std::vector<std::vector<DecodedField>> batches;
  for (;;) {
    check_interrupt();
    const auto batch = std::make_shared<Owned<ArrowArray>>();
    check(stream.get_next(&stream, batch.get()), stream);
    if (!batch->release) break;
    if (batch->length == 0) continue;
    batches.push_back(
        arrow::decode({&schema, batch.get(), batch->offset, batch->length, batch}, wanted));
  }
  if (batches.empty()) batches.push_back(arrow::decode({&schema}, wanted));
  return batches;
}

}  // namespace

Dataset from_arrow(ArrowArrayStream* stream, const std::optional<Names>& fields) {
  if (!stream || !stream->release) fail<ValueError>("the Arrow stream has been released");
  Owned<ArrowArrayStream> own;
  std::swap<ArrowArrayStream>(own, *stream);
  Owned<ArrowSchema> schema;
  check(own.get_schema(&own, &schema), own);

  Names names;
  for (DecodedField& field : arrow::decode({&schema}, [](const std::string&) { return false; })) {
    names.push_back(std::move(field.name));
  }
  if (names.empty() || (fields && fields->empty())) fail<ValueError>("expected at least one field");
  const std::vector<size_t> chosen = select_names(names, fields.value_or(Names{""}));
  std::set<std::string> wanted;
  for (const size_t i : chosen) wanted.insert(names[i]);
  const auto batches = read_batches(own, schema, wanted);

  std::vector<std::vector<NamedColumn>> columns(batches.size());
  Names left_out;
  for (const size_t i : chosen) {
    const auto bad = std::ranges::find_if(batches, [&](const auto& one) { return !one[i].column; });
    if (bad == batches.end()) {
      for (size_t k = 0; k < batches.size(); ++k) {
        columns[k].push_back({names[i], batches[k][i].column});
      }
    } else if (fields && std::ranges::count(*fields, names[i]) > 0) {
      fail<TypeError>("{}: {}", names[i], (*bad)[i].problem);
    } else {
      left_out.push_back(fmt::format("{} ({})", names[i], (*bad)[i].problem));
    }
  }
  if (columns[0].empty()) fail<TypeError>("nothing can be a field: {}", join(left_out, "; ", 5));
  if (!left_out.empty()) warn("from_arrow: left out " + join(left_out, "; ", 5));

  std::vector<Table> tables;
  tables.reserve(columns.size());
  for (std::vector<NamedColumn>& part : columns) tables.push_back(Table::of(std::move(part)));
  // Where record batches end is an accident, so it must not cut windows.
  return Dataset(Table::of(concat_tables(tables).columns));
}

}  // namespace batchmill
