#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "batchmill/transform.h"

/// Cells as tokens. These transforms replace a matrix that has names for its genes with ragged
/// int64 fields. A cell's tokens are its genes that have an id and a value other than 0 or NaN.
///
/// A TokenBudget or a Pack plans with each cell's number of stored values, which bounds its tokens
/// from above and takes no decoding. So a batch may hold fewer tokens than was planned, never more.
namespace batchmill {

/// The token of each gene, by name.
using GeneIds = std::map<std::string, std::int64_t>;

struct RankGenesOptions {
  /// If set, values are divided by these, and a gene with none or NaN is left out.
  std::optional<std::map<std::string, double>> medians;
  /// It includes the special tokens.
  std::int64_t max_length = 2048;
  std::optional<std::int64_t> first;
  std::optional<std::int64_t> last;
};

/// Makes `input_ids`, as Geneformer does: a cell's genes by falling value / median, in float64,
/// with ties in the field's order.
TransformPtr rank_genes(std::string field, GeneIds ids, RankGenesOptions options = {});

struct BinGenesOptions {
  std::int64_t bins = 51;
  /// It includes the first token. A cell with more genes gives a random sample of them.
  std::int64_t max_length = 1200;
  /// Its entry in `values` is 0.
  std::optional<std::int64_t> first;
};

/// Makes `input_ids` in the field's order, and `values` from 1 to `bins - 1`, as scGPT does. The
/// edges are `bins - 1` quantiles of the cell's own values, and a bin is the number of edges at or
/// below a value. A value that equals several edges gets one of their bins at random.
TransformPtr bin_genes(std::string field, GeneIds ids, BinGenesOptions options = {});

}  // namespace batchmill
