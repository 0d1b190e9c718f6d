#pragma once

// A view's rows are those of other columns. Following these down leads to the columns of the files,
// which can tell what no batch needs: the table of a matrix's genes, say. Views copy none of that.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dataset/concat_column.h"

namespace batchmill {

struct Table;

/// Opens what a file says of a matrix's genes: a column for each of their properties, and a row for
/// each gene. Its `row_names` serve only to tell the name of its index.
using GeneTable = std::function<Table()>;

struct Provenance {
  /// The columns whose rows it shows; none if it has values of its own.
  std::vector<ConcatPart> bases;
  GeneTable genes;
  /// The type of values that are stored with a mask of the missing ones.
  std::optional<DType> masked;
};

/// A second base for the columns that have something to tell.
class Traceable {
 public:
  virtual ~Traceable() = default;
  /// It may open a file and read its metadata.
  virtual Provenance provenance() const = 0;
};

/// Calls `visit` in order with the columns below `column` that have genes or no base. The map leads
/// from their numbers of sparse columns or categories to those of `column`.
void visit_sources(const ColumnPtr& column,
                   const std::function<void(const ConcatPart&, const Provenance&)>& visit);

}  // namespace batchmill
