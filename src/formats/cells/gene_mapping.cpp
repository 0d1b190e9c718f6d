#include "formats/cells/gene_mapping.h"

#include <algorithm>
#include <unordered_set>

#include "core/text.h"

namespace batchmill::cells {

const std::vector<std::string>& genes_of(const Column& matrix) {
  if (!matrix.field().columns) {
    fail<ValueError>("{}: its genes have no names, so they cannot be matched", matrix.origin());
  }
  return *matrix.field().columns;
}

std::vector<const Column*> distinct_lists(const std::vector<ColumnPtr>& matrices) {
  std::unordered_set<const std::vector<std::string>*> seen;
  std::vector<const Column*> distinct;
  for (const ColumnPtr& matrix : matrices) {
    if (seen.insert(matrix->field().columns.get()).second) distinct.push_back(matrix.get());
  }
  return distinct;
}

GeneMapping map_genes(const Column& matrix, const GenePlaces& places, size_t width,
                      DuplicateGenes duplicates) {
  const std::vector<std::string>& own = genes_of(matrix);
  std::vector<std::int32_t> map(own.size(), -1);
  std::vector<bool> measured(width);
  bool unchanged = own.size() == width;
  for (size_t i = 0; i < own.size(); ++i) {
    if (const auto place = places.find(own[i]); place != places.end()) {
      const bool again = measured[place->second];
      if (again && duplicates == DuplicateGenes::Error) {
        fail<ValueError>(
            "{}: several genes are named '{}'; match on a var column of unique ids with "
            "gene_column=, or choose duplicate_genes=\"sum\" or \"first\"",
            matrix.origin(), printable(own[i]));
      }
      if (!again || duplicates == DuplicateGenes::Sum) map[i] = place->second;
      measured[place->second] = true;
    }
    unchanged &= std::cmp_equal(map[i], i);
  }
  return {unchanged ? nullptr : std::make_shared<const std::vector<std::int32_t>>(std::move(map)),
          Array::copy_of(measured), std::ranges::count(measured, true)};
}

std::vector<Joined> rearranged(const std::vector<ColumnPtr>& matrices, const GeneMappings& mappings,
                               const Names& genes) {
  std::vector<Joined> joined;
  joined.reserve(matrices.size());
  for (const ColumnPtr& matrix : matrices) {
    const GeneMapping& mapping = mappings.at(&genes_of(*matrix));
    joined.push_back(
        {mapping.map ? with_columns(matrix, mapping.map, genes) : matrix, mapping.measured});
  }
  return joined;
}

}  // namespace batchmill::cells
