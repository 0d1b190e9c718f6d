#include "formats/cells/cell_formats.h"

namespace batchmill {
namespace {

template <auto kMember>
Option option(std::string_view name) {
  return {name, "single-cell files",
          [](const OpenOptions& all) { return all.cells.*kMember != CellOptions{}.*kMember; }};
}

}  // namespace

Format cell_format(std::string name, decltype(Format::matches) matches,
                   decltype(Format::cell_entries) entries) {
  const auto open = [entries](const Input& input, const OpenOptions& options) {
    return cells::select_entries(entries(input, options.cells), options, input.name);
  };
  // `source_field` is not among them, since it can tell apart files of any format.
  const std::vector<Option> options{option<&CellOptions::genes>("genes"),
                                    option<&CellOptions::gene_column>("gene_column"),
                                    option<&CellOptions::duplicate_genes>("duplicate_genes"),
                                    option<&CellOptions::gene_mask>("gene_mask"),
                                    option<&CellOptions::join_obs>("join_obs"),
                                    option<&CellOptions::modality>("modality"),
                                    option<&CellOptions::genome>("genome")};
  return {.name = std::move(name),
          .options = options,
          .matches = std::move(matches),
          .open = open,
          .cell_entries = std::move(entries),
          .shares_fields = false};
}

Format cell_format(std::string name, bool (*matches)(const Node&),
                   cells::Entries (*entries)(const Node&, const CellOptions&)) {
  const auto root_matches = [matches](const Input& input) {
    try {
      return input.root && matches(*input.root);
    } catch (const FormatError&) {
      // A plain file may have a broken link, or an odd attribute, under one of the telltale names.
      return false;
    }
  };
  return cell_format(std::move(name), root_matches,
                     [entries](const Input& input, const CellOptions& options) {
                       return entries(input.root.value(), options);
                     });
}

}  // namespace batchmill
