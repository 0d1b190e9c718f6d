#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "batchmill/dataset.h"
#include "batchmill/transform.h"

/// Single-cell data: AnnData, MuData, 10x Genomics and loom files, under AnnData's field names.
namespace batchmill {

enum class GeneJoin : std::uint8_t {
  /// All files must have the same genes in the same order.
  Same,
  /// The genes that every file has, in the first file's order.
  Inner,
  /// The genes that any file has, in the order first met. Those that a file lacks read as zero.
  Outer,
};

/// What becomes of a name that one file gives to several genes.
enum class DuplicateGenes : std::uint8_t {
  /// It is an error if that name has to be matched.
  Error,
  First,
  Sum,
};

/// What becomes of an `obs` column that only some files have.
enum class ObsJoin : std::uint8_t {
  /// It is left out with a warning, or is an error if it was asked for by name.
  Inner,
  /// It is missing in the other files' rows.
  Outer,
};

struct CellOptions {
  /// The columns of `X`, `raw/X` and the layers: a rule, or their names in order.
  std::variant<GeneJoin, std::vector<std::string>> genes = GeneJoin::Same;
  /// The `var` column that names the genes, in place of the index.
  std::optional<std::string> gene_column;
  DuplicateGenes duplicate_genes = DuplicateGenes::Error;
  /// Adds a bool field "<field>_measured" for each field of genes, which is false where a row's
  /// file does not have the gene.
  bool gene_mask = false;
  ObsJoin join_obs = ObsJoin::Inner;
  /// Adds a categorical field of this name, which tells each row's file.
  std::optional<std::string> source_field;
  /// A modality of a MuData file, or a feature type of a 10x file, such as "Gene Expression".
  std::optional<std::string> modality;
  /// A genome of a 10x file.
  std::optional<std::string> genome;

  bool operator==(const CellOptions&) const = default;
};

/// Joins datasets as `open` joins files. `names` stand for them in messages and in the source
/// field. The options that choose what to read from a file have no effect here.
Dataset join_cells(const std::vector<Dataset>& datasets, const std::vector<std::string>& names,
                   const CellOptions& options);

/// Which genes count towards a cell's total.
enum class TotalOver : std::uint8_t {
  /// The field's columns.
  Selected,
  /// All that the cell's file has, whether or not `CellOptions::genes` keeps them.
  All,
  /// The same, but only those of `CellOptions::modality` and `genome`.
  Modality,
};

/// Scales each row to sum to `total`, and leaves alone a row that sums to zero. The result is
/// float64 for float64 values, and else float32.
TransformPtr normalize_total(std::string field, double total, TotalOver over = TotalOver::Selected);

/// The natural logarithm of one plus each value, with the same result types.
TransformPtr log_one_plus(std::string field);

}  // namespace batchmill
