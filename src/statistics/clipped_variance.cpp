// The flavour "seurat_v3" (Stuart et al., 2019). A trend of variance against mean gives each gene
// an expected deviation. Its score is its variance in those units, after outliers are clipped.

#include <cmath>

#include "core/host.h"
#include "statistics/variable_genes.h"

namespace batchmill::stats {
namespace {

// For each group and gene.
struct Trend {
  std::vector<double> mean;
  std::vector<double> expected_variance;
  std::vector<double> ceiling;
  bool clips = false;
};

void check_counts(const GeneSearch& search, const Tally& tally) {
  bool are_counts = true;
  for (const int64_t batch : search.batches) {
    for (int64_t gene = 0; gene < search.width(); ++gene) {
      const Moments moments = tally.at(batch, gene);
      if (!std::isfinite(moments.sum) || moments.min < 0) {
        fail<ValueError>(
            "{}: flavor=\"seurat_v3\" needs counts, but the gene '{}' has the value {}; they may "
            "be in raw/X or a layer",
            search.pass.origin(), search.genes[gene], moments.min < 0 ? moments.min : moments.max);
      }
      are_counts &= moments.sum == std::floor(moments.sum);
    }
  }
  if (are_counts) return;
  warn(fmt::format(
      "{}: flavor=\"seurat_v3\" expects counts, but not all values are whole. The counts may be in "
      "raw/X or a layer; flavor=\"seurat\" is for log-normalised values",
      search.pass.origin()));
}

void fit_batch(const GeneSearch& search, const Tally& tally, int64_t batch,
               const VariableGenesOptions::Smoother& smoother, Trend& trend) {
  std::vector<double> x;
  std::vector<double> y;
  for (int64_t gene = 0; gene < search.width(); ++gene) {
    const Moments moments = tally.at(batch, gene);
    if (moments.variance() <= 0) continue;
    x.push_back(std::log10(moments.mean()));
    y.push_back(std::log10(moments.variance()));
  }
  const std::vector<double> fitted = x.empty() ? x : smoother(x, y);
  if (fitted.size() != x.size() ||
      !std::ranges::all_of(fitted, [](double value) { return std::isfinite(value); })) {
    fail<ValueError>("{}: the fit of variances to means did not give a finite value for each gene",
                     search.pass.origin());
  }
  auto next = fitted.begin();
  for (int64_t gene = 0; gene < search.width(); ++gene) {
    const Moments moments = tally.at(batch, gene);
    const int64_t i = batch * search.width() + gene;
    trend.mean[i] = moments.mean();
    trend.expected_variance[i] = moments.variance() > 0 ? std::pow(10, *next++) : 1;
    trend.ceiling[i] =
        trend.mean[i] + std::sqrt(trend.expected_variance[i] * static_cast<double>(moments.count));
    trend.clips |= moments.max > trend.ceiling[i];
  }
}

// Genes that have the same counts in other cells should tie, and not differ by rounding.
double coarse(double value) {
  int exponent = 0;
  const double digits = std::round(std::ldexp(std::frexp(value, &exponent), 32));
  return std::ldexp(digits, exponent - 32);
}

std::vector<double> scores_of(const GeneSearch& search, const Tally& clipped, int64_t batch,
                              const Trend& trend) {
  std::vector<double> scores(search.width());
  for (int64_t gene = 0; gene < search.width(); ++gene) {
    const Moments moments = clipped.at(batch, gene);
    const int64_t i = batch * search.width() + gene;
    // The deviations are from the mean before clipping.
    const double shift = moments.mean() - trend.mean[i];
    const auto cells = static_cast<double>(moments.count);
    scores[gene] = coarse(moments.variance() + shift * shift * cells / (cells - 1)) /
                   coarse(trend.expected_variance[i]);
  }
  return scores;
}

}  // namespace

std::vector<int64_t> by_clipped_variance(const GeneSearch& search,
                                         const VariableGenesOptions::Smoother& smoother) {
  auto tally = tally_columns(search.pass, search.groups, "gene variances");
  check_counts(search, *tally);
  Trend trend;
  for (auto* figures : {&trend.mean, &trend.expected_variance, &trend.ceiling}) {
    figures->resize(search.groups.count() * search.width());
  }
  for (const int64_t batch : search.batches) {
    check_interrupt();
    fit_batch(search, *tally, batch, smoother, trend);
  }
  if (trend.clips) {
    tally.reset();
    tally = tally_columns(search.pass, search.groups, "clipped gene variances",
                          {.ceilings = trend.ceiling});
  }

  // A gene's ranks in the batches that would choose it.
  std::vector<std::vector<std::int32_t>> ranks(search.width());
  for (const int64_t batch : search.batches) {
    check_interrupt();
    const std::vector<double> scores = scores_of(search, *tally, batch, trend);
    const auto order = ordered_by(search.width(), [&](int64_t gene) { return -scores[gene]; });
    for (std::int32_t rank = 0; rank < search.count; ++rank) ranks[order[rank]].push_back(rank);
  }
  for (auto& own : ranks) std::ranges::sort(own);
  std::vector<int64_t> order = ordered_by(search.width(), [&](int64_t gene) {
    const auto& own = ranks[gene];
    const int64_t twice_the_median =
        own.empty() ? INT64_MAX : int64_t{own[(own.size() - 1) / 2]} + own[own.size() / 2];
    return std::pair(twice_the_median, -std::ssize(own));
  });
  order.resize(search.count);
  return order;
}

}  // namespace batchmill::stats
