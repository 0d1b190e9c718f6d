#include "statistics/variable_genes.h"

#include "core/host.h"
#include "core/mapped.h"
#include "core/text.h"
#include "dataset/genes.h"

namespace batchmill {
namespace {

using namespace stats;

// A tally, and the four figures that a rule keeps beside it.
constexpr int64_t kGeneBytes = kTallyBytes + 4 * 8;

std::vector<int64_t> batches_of(const Grouping& groups, int64_t cells, const std::string& origin,
                                const std::optional<std::string>& field) {
  std::vector<int64_t> batches;
  int64_t labelled = 0;
  int64_t alone = 0;
  for (int64_t group = 0; group < groups.count(); ++group) {
    const int64_t rows = groups.rows_in(group);
    labelled += rows;
    alone += rows == 1 ? 1 : 0;
    if (rows > 0) batches.push_back(group);
  }
  if (labelled < 2) {
    fail<ValueError>("{}: genes can vary only over 2 cells or more, but {} has {}", origin,
                     field ? fmt::format("'{}'", *field) : "the dataset", labelled);
  }
  if (alone > 0) {
    fail<ValueError>(
        "{}: genes can vary only over 2 cells or more, but {} of the {} batches in '{}' have one; "
        "leave those cells out with take()",
        origin, count_text(alone), count_text(std::ssize(batches)), *field);
  }
  if (labelled < cells) {
    warn(fmt::format("{} of the {} cells have no '{}', and play no part in choosing genes",
                     count_text(cells - labelled), count_text(cells), *field));
  }
  return batches;
}

}  // namespace

std::vector<std::string> highly_variable_genes(const Dataset& dataset, int64_t count,
                                               const VariableGenesOptions& options) {
  if (count < 1) fail<ValueError>("expected at least 1 gene to choose, found {}", count);
  if (options.flavor == GeneFlavor::SeuratV3 && !options.smoother) {
    fail<ValueError>("the flavour SeuratV3 needs a smoother, such as a loess");
  }
  FieldPass pass(dataset, options.field, options.pass);
  const Field& field = pass.field();
  if (!has_genes(field)) {
    fail<TypeError>("{}: expected a matrix with names for its genes, found {}{}", pass.origin(),
                    type_text(field), field.columns ? "" : " without names");
  }
  const Grouping groups(dataset, options.batch);
  const std::vector<std::string>& genes = *field.columns;
  pass.reserve(product(Shape{groups.count(), std::ssize(genes)}), kGeneBytes);
  const GeneSearch search{pass, groups,
                          batches_of(groups, dataset.size(), pass.origin(), options.batch), genes,
                          std::min(count, std::ssize(genes))};
  if (genes.empty()) return {};
  std::vector<int64_t> chosen = options.flavor == GeneFlavor::SeuratV3
                                    ? by_clipped_variance(search, options.smoother)
                                    : by_dispersion(search, options.batch.has_value());
  std::ranges::sort(chosen);
  return mapped(chosen, [&](int64_t gene) { return genes[gene]; });
}

}  // namespace batchmill
