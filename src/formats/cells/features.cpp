#include "formats/cells/features.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/foreign_entries.h"
#include "formats/cells/names.h"

namespace batchmill::cells {
namespace {

using List = std::vector<std::string>;

// Null unless the kept features are genes and others too. A name that a gene has as well is left
// out, since an antibody may go by its gene's symbol.
Names names_of_others(const List& names, const List& types, const std::vector<std::int32_t>& map) {
  std::unordered_set<std::string_view> genes;
  List others;
  for (size_t i = 0; i < names.size(); ++i) {
    if (map[i] < 0) continue;
    if (types[i] == "Gene Expression") {
      genes.insert(names[i]);
    } else {
      others.push_back(names[i]);
    }
  }
  if (genes.empty() || others.empty()) return nullptr;
  std::erase_if(others, [&](const std::string& name) { return genes.contains(name); });
  return shared_names(std::move(others));
}

}  // namespace

ColumnPtr chosen_features(const ColumnPtr& matrix, const CellOptions& options, bool has_types,
                          const std::function<Names(const std::string&)>& column) {
  const List& genes = *matrix->field().columns;
  const auto values_of = [&](const std::string& name) {
    Names values = column(name);
    if (values->size() == genes.size()) return values;
    fail<FormatError>("{}: features/{} has {} entries, but there are {} features", matrix->origin(),
                      name, values->size(), genes.size());
  };
  std::vector<std::int32_t> map(genes.size());
  const auto keep = [&](const List& values, std::string_view option, const std::string& wanted) {
    const std::set distinct(values.begin(), values.end());
    if (!distinct.contains(wanted)) {
      fail<KeyError>("{}: {}", matrix->origin(),
                     unknown_name(option, wanted, {distinct.begin(), distinct.end()}));
    }
    for (size_t i = 0; i < map.size(); ++i) map[i] = values[i] == wanted ? map[i] : -1;
  };
  if (options.modality) keep(*values_of("feature_type"), "modality", *options.modality);
  if (options.genome) keep(*values_of("genome"), "genome", *options.genome);
  ColumnPtr whole = matrix;
  if (has_types && !options.modality) {
    if (const Names others = names_of_others(genes, *values_of("feature_type"), map)) {
      whole = noted_column(matrix, [others](Layout& layout) { layout.other_features = others; });
    }
  }

  List kept;
  for (size_t i = 0; i < map.size(); ++i) {
    if (map[i] < 0) continue;
    map[i] = static_cast<std::int32_t>(kept.size());
    kept.push_back(genes[i]);
  }
  if (kept.size() == genes.size()) return whole;
  return without_foreign(whole, std::make_shared<const std::vector<std::int32_t>>(std::move(map)),
                         shared_names(std::move(kept)), {.other_features = true});
}

}  // namespace batchmill::cells
