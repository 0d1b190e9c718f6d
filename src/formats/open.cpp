#include "batchmill/open.h"

#include "core/host.h"
#include "core/text.h"
#include "dataset/concat.h"
#include "formats/archives/archive_formats.h"
#include "formats/cells/cell_formats.h"
#include "formats/inputs.h"

namespace batchmill {

Dataset open(const std::vector<Source>& sources, const OpenOptions& options) {
  if (options.fields && options.fields->empty()) fail<ValueError>("expected at least one field");
  if (std::optional<Table> table = open_archive_folder(sources, options)) {
    return Dataset(*std::move(table));
  }
  std::vector<Table> tables;
  std::vector<std::string> names;
  OpenOptions settled = options;
  visit_inputs(sources, options, [&](const Input& input, const Format& format) {
    Table table = format.open(input, settled);
    if (table.columns.empty()) fail<FormatError>("{}: it holds no data", input.source->name());
    settled.fields = table.names();
    names.push_back(input.source->name());
    tables.push_back(std::move(table));
  });
  align_cells(tables, names, options);
  return Dataset(concat_tables(tables));
}

Dataset open(const std::string& source, const OpenOptions& options) {
  return open(std::vector<Source>{source}, options);
}

}  // namespace batchmill
