#include "batchmill/open.h"

#include <set>

#include "core/text.h"
#include "formats/cells/cell_formats.h"
#include "formats/deferred/file_opener.h"
#include "formats/inputs.h"
#include "formats/parts.h"
#include "formats/tables/fields.h"
#include "formats/tables/groups.h"
#include "formats/cells/like.h"

namespace batchmill {
namespace {

// Of a file's episodes, the first stands for all.
std::vector<std::string> fields_beside(const Node& root, const OpenOptions& options, Table table) {
  if (!options.group) return other_fields(root, table);
  const std::vector<Node> groups = match_groups(root, *options.group);
  if (groups.empty()) return {};
  if (!table.segment_ends.empty()) table.rows = table.segment_ends.front();
  return other_fields(groups.front(), table);
}

// `split` is the name under which their sources were given, if any.
void add_inputs(Parts& parts, const std::vector<Input>& inputs, const OpenOptions& options,
                std::string_view split = {}) {
  if (options.fields && options.fields->empty()) fail<ValueError>("expected at least one field");
  deferred::FileOpener opener(options, inputs.size());
  std::vector<Part> files;
  files.reserve(inputs.size());
  for (const Input& input : inputs) {
    const Format* format = input.format;
    if (format) check_options(input, options);
    // The columns of single-cell files may differ, and `unite_tables` settles them.
    if (deferred::FileOpener::takes(input)) {
      const auto open_cells = [&](const OpenOptions&) { return opener.open(input); };
      files.push_back({input.name, open_cells, false, input.remote, true});
      continue;
    }
    const auto open_file = [&, format](OpenOptions own) {
      if (!format) return Table();
      // An archive holds both splits, and would give its default one under any name.
      if (format->takes("split") && !own.split && (split == "train" || split == "test"))
        own.split = split;
      return format->open(input, own);
    };
    files.push_back({input.name, open_file, !format || !format->cell_entries, input.remote});
    if (input.root && files.back().shares_fields && !input.remote) {
      files.back().others = [&](const Table& table) {
        return fields_beside(*input.root, options, table);
      };
    }
  }
  parts.add(files);
  opener.warn_of_cache();
}

// The caller may never have typed the name of the field that a file lacks.
void advising_on_like(const OpenOptions& given, const std::function<void()>& open) {
  try {
    open();
  } catch (const KeyError& error) {
    if (!given.like || given.fields) throw;
    fail<KeyError>(
        "{}. With like=, a file needs each of its fields, unless fields= names fewer or "
        "join_obs=\"outer\" lets obs columns be missing",
        error.what());
  }
}

Dataset unite(Parts& parts, const OpenOptions& options) {
  auto [tables, names] = parts.finish();
  if (tables.empty()) {
    fail<FormatError>("{}: {} empty, or no dataset in it has rows", join(parts.skipped(), ", ", 5),
                      parts.skipped().size() == 1 ? "the file is" : "each file is");
  }
  return Dataset(unite_tables(std::move(tables), names, options));
}

}  // namespace

Dataset open_inputs(const std::vector<Input>& inputs, const OpenOptions& given) {
  const OpenOptions options = with_fields_to_read(given);
  Parts parts(options);
  advising_on_like(given, [&] { add_inputs(parts, inputs, options); });
  return unite(parts, options);
}

Dataset open(const std::vector<Source>& sources, const OpenOptions& options) {
  return open_inputs(find_inputs(sources, with_fields_to_read(options)), options);
}

Dataset open(const std::string& source, const OpenOptions& options) {
  return open(std::vector<Source>{source}, options);
}

std::vector<std::pair<std::string, Dataset>> open_splits(
    const std::vector<std::pair<std::string, std::vector<Source>>>& splits,
    const OpenOptions& given) {
  const OpenOptions options = with_fields_to_read(given);
  if (splits.empty()) fail<ValueError>("expected at least one split");
  Parts parts(options);
  std::vector<int64_t> edges{0};
  std::set<std::string_view> names;
  for (const auto& [name, sources] : splits) {
    if (!names.insert(name).second) fail<ValueError>("two splits are named '{}'", name);
    if (sources.empty()) fail<ValueError>("expected at least one file for the split '{}'", name);
    const std::vector<Input> inputs = find_inputs(sources, options);
    advising_on_like(given, [&, &split = name] { add_inputs(parts, inputs, options, split); });
    edges.push_back(parts.rows());
  }
  // Concatenation is what unifies genes, dtypes and categories.
  const Dataset all = unite(parts, options);
  std::vector<std::pair<std::string, Dataset>> datasets;
  datasets.reserve(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) {
    Table split = all.slice(edges[i], edges[i + 1]).table();
    split.source_rows = nullptr;
    datasets.emplace_back(splits[i].first, Dataset(std::move(split)));
  }
  return datasets;
}

}  // namespace batchmill
