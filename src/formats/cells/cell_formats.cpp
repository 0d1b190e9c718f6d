#include "formats/cells/cell_formats.h"

#include <array>

#include "formats/cells/readers.h"

namespace batchmill {
namespace {

template <auto Matches, auto List>
constexpr Format cell_format(std::string_view name) {
  const auto matches = [](const Input& input) {
    try {
      return input.root && Matches(*input.root);
    } catch (const FormatError&) {
      // A plain file may have a broken link, or an odd attribute, under one of the telltale names.
      return false;
    }
  };
  const auto open = [](const Input& input, const OpenOptions& options) {
    return cells::select_entries(List(input.root.value(), options.cells), options,
                                 input.source->name());
  };
  return {name, Family::Cells, matches, open};
}

}  // namespace

std::span<const Format> cell_formats() {
  using namespace cells;
  // A MuData file has an AnnData file's `obs` and `var` too.
  static constexpr std::array kFormats{cell_format<is_mudata, mudata_entries>("MuData"),
                                       cell_format<is_anndata, anndata_entries>("AnnData"),
                                       cell_format<is_loom, loom_entries>("loom"),
                                       cell_format<is_tenx, tenx_entries>("10x Genomics")};
  return kFormats;
}

}  // namespace batchmill
