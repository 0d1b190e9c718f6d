#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "batchmill/cells.h"
#include "dataset/adapted_columns.h"
#include "dataset/composite_columns.h"

/// Moves matrices to another list of genes, by name. gene_join.h and like.h choose that list.
namespace batchmill::cells {

inline constexpr std::string_view kMatchingHint =
    "check that they use the same kind of names, or match on another var column with gene_column=";

/// One file's matrix over the joined genes.
struct Joined {
  ColumnPtr matrix;
  /// One bool a gene: whether the file has it.
  Array measured;
};

/// Where each gene is in the joined list.
using GenePlaces = std::unordered_map<std::string_view, std::int32_t>;

struct GeneMapping {
  /// Null if the file's genes are the joined ones already.
  IndexMap map;
  /// As in `Joined`, and how many of those are true.
  Array measured;
  int64_t found = 0;
};

/// By the address of a file's list, which all files with those genes share.
using GeneMappings = std::map<const std::vector<std::string>*, GeneMapping>;

/// Throws ValueError if they have no names.
const std::vector<std::string>& genes_of(const Column& matrix);

/// Most files of a collection share a list of genes, so work is done for one matrix with each list.
std::vector<const Column*> distinct_lists(const std::vector<ColumnPtr>& matrices);

/// `width` is the length of the joined list.
GeneMapping map_genes(const Column& matrix, const GenePlaces& places, size_t width,
                      DuplicateGenes duplicates);

std::vector<Joined> rearranged(const std::vector<ColumnPtr>& matrices, const GeneMappings& mappings,
                               const Names& genes);

}  // namespace batchmill::cells
