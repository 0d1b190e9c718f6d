#include "batchmill/open.h"

#include <set>

#include "core/text.h"
#include "dataset/concat.h"
#include "formats/archives/archive_formats.h"
#include "formats/cells/cell_formats.h"
#include "formats/inputs.h"
#include "formats/parts.h"

namespace batchmill {
namespace {

void check_options(const OpenOptions& options, Family family, std::string_view subject) {
  const auto require = [&](bool given, Family owner, std::string_view what) {
    if (given && family != owner) fail<ValueError>("{}, but {}", subject, what);
  };
  require(options.group.has_value(), Family::Tables, "group= is for plain HDF5 files");
  require(!options.ragged.empty(), Family::Tables, "ragged= is for plain HDF5 files");
  require(!options.slices.empty(), Family::Tables, "slices= is for plain HDF5 files");
  require(options.split.has_value(), Family::Archives, "split= is for CIFAR and IDX archives");
  // Any file can be told by a source field.
  require(options.cells != CellOptions{.source_field = options.cells.source_field}, Family::Cells,
          "the options for genes, obs, modalities and genomes are for single-cell files");
}

// `split` is the name under which the sources were given, if any.
void add_sources(Parts& parts, const std::vector<Source>& sources, const OpenOptions& options,
                 std::string_view split = {}) {
  if (options.fields && options.fields->empty()) fail<ValueError>("expected at least one field");
  // An archive holds both splits, and would give its default one under any name.
  const auto for_archive = [&](OpenOptions own) {
    if (!own.split && (split == "train" || split == "test")) own.split = split;
    return own;
  };
  if (const std::optional<Table> table = open_archive_folder(sources, for_archive(options))) {
    const Part part{table->columns.at(0).column->origin(),
                    [&](const OpenOptions&) { return *table; }};
    check_options(options, Family::Archives, part.name + " is part of an archive");
    return parts.add({&part, 1});
  }
  const std::vector<KnownInput> inputs = find_inputs(sources, options);
  std::vector<Part> files;
  for (const KnownInput& known : inputs) {
    const ByteSource& source = *known.input.source;
    if (!known.format) {
      files.push_back({source.name(), [](const OpenOptions&) { return Table(); }});
      continue;
    }
    const Family family = known.format->family;
    check_options(options, family, fmt::format("{} is {}", source.name(), known.format->name));
    const auto open_file = [&, family](const OpenOptions& own) {
      return family == Family::Archives ? known.format->open(known.input, for_archive(own))
                                        : known.format->open(known.input, own);
    };
    // The columns of single-cell files may differ, and `align_cells` settles them.
    files.push_back({source.name(), open_file, family != Family::Cells, source.remote()});
  }
  parts.add(files);
}

std::vector<Table> aligned_tables(Parts& parts, const OpenOptions& options) {
  auto [tables, names] = parts.finish();
  if (tables.empty()) {
    fail<FormatError>("{}: {} empty, or no dataset in it has rows", join(parts.skipped(), ", ", 5),
                      parts.skipped().size() == 1 ? "the file is" : "each file is");
  }
  align_cells(tables, names, options);
  return tables;
}

}  // namespace

Dataset open(const std::vector<Source>& sources, const OpenOptions& options) {
  Parts parts(options);
  add_sources(parts, sources, options);
  return Dataset(concat_tables(aligned_tables(parts, options)));
}

Dataset open(const std::string& source, const OpenOptions& options) {
  return open(std::vector<Source>{source}, options);
}

std::vector<std::pair<std::string, Dataset>> open_splits(
    const std::vector<std::pair<std::string, std::vector<Source>>>& splits,
    const OpenOptions& options) {
  if (splits.empty()) fail<ValueError>("expected at least one split");
  Parts parts(options);
  std::vector<int64_t> edges{0};
  std::set<std::string_view> names;
  for (const auto& [name, sources] : splits) {
    if (!names.insert(name).second) fail<ValueError>("two splits are named '{}'", name);
    if (sources.empty()) fail<ValueError>("expected at least one file for the split '{}'", name);
    add_sources(parts, sources, options, name);
    edges.push_back(parts.rows());
  }
  // Concatenation is what unifies genes, dtypes and categories.
  const Dataset all(concat_tables(aligned_tables(parts, options)));
  std::vector<std::pair<std::string, Dataset>> datasets;
  datasets.reserve(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) {
    datasets.emplace_back(splits[i].first, all.slice(edges[i], edges[i + 1]));
  }
  return datasets;
}

}  // namespace batchmill
