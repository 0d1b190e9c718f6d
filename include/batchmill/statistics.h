#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/dataset.h"
#include "batchmill/images.h"
#include "batchmill/transform.h"

/// Figures about a whole field, from passes that read it on all cores and keep none of it. They
/// are computed in float64, and have the same bits whatever the threads and the memory.
namespace batchmill {

struct PassOptions {
  /// They act on the field first. Those of other fields are passed over, and random ones refused.
  std::vector<TransformPtr> transforms;
  /// Bounds all that a pass holds, with its result.
  std::int64_t memory = std::int64_t{2} << 30;
  /// Unset means this process's share of the usable cores.
  std::optional<int> threads;
  /// Whether to draw a bar on stderr. Unset draws one once a pass has run for a few seconds.
  std::optional<bool> progress;
};

/// What one figure is about.
enum class Per : std::uint8_t {
  /// A place in a row, such as a gene. Varying axes are taken together, like the rows.
  Element,
  /// A channel of images. A grey image has one.
  Channel,
};

struct StatisticsOptions {
  /// A field of labels. Each array then has a first axis for its categories, or for its distinct
  /// values in order. Rows with a missing label are left out.
  std::optional<std::string> by;
  Per per = Per::Element;
  Channels channels = Channels::Auto;
  PassOptions pass;
};

/// Arrays of one shape. The zeros of a sparse field count as values. NaN spreads as in NumPy, and
/// also stands for a figure of too few values.
struct Statistics {
  /// These two are int64, and the others float64.
  Array count;
  Array nonzero;
  Array mean;
  /// Divided by `count - 1`.
  Array var;
  Array min;
  Array max;
};

/// One pass over a dense, sparse or ragged field of real numbers.
Statistics statistics(const Dataset& dataset, const std::string& field,
                      const StatisticsOptions& options = {});

/// One float64 and one int64 for each row.
struct RowStatistics {
  Array sum;
  Array nonzero;
};

RowStatistics row_statistics(const Dataset& dataset, const std::string& field,
                             const PassOptions& options = {});

/// scanpy's flavours.
enum class GeneFlavor : std::uint8_t {
  /// For counts: the variance after scaling by a fitted trend, and clipping. It takes two passes.
  SeuratV3,
  /// For the log1p of normalised counts: the dispersion among genes of a like mean.
  Seurat,
};

struct VariableGenesOptions {
  /// Gives the fitted y at each x.
  using Smoother = std::function<std::vector<double>(const std::vector<double>& x,
                                                     const std::vector<double>& y)>;

  GeneFlavor flavor = GeneFlavor::SeuratV3;
  std::string field = "X";
  /// A field of labels. Genes are ranked within each label's cells, and the ranks merged.
  std::optional<std::string> batch;
  /// SeuratV3 needs it. scanpy's is a loess of degree 2 with a span of 0.3.
  Smoother smoother;
  PassOptions pass;
};

/// The names of the `count` most variable genes, in the field's order. As in scanpy, Seurat with no
/// `batch` also gives those that tie with the last, and none that is constant.
std::vector<std::string> highly_variable_genes(const Dataset& dataset, std::int64_t count,
                                               const VariableGenesOptions& options);

}  // namespace batchmill
