// The flavour "seurat" (Satija et al., 2015). A gene's score is the logarithm of its variance over
// its mean, standardised among the genes whose mean lies in the same bin.

#include <array>
#include <cmath>
#include <tuple>

#include "core/host.h"
#include "statistics/variable_genes.h"

namespace batchmill::stats {
namespace {

constexpr int kBins = 20;

// No normalised count comes near e to this power, but many a raw count passes it.
constexpr double kLargestLogarithm = 30;

struct Gene {
  int64_t column;
  double log_mean;
  // NaN for a gene that does not vary.
  double dispersion;
  int64_t bin = 0;
};

// Welford's, under which equal values have a deviation of exactly 0.
struct Spread {
  double count = 0;
  double mean = 0;
  double squares = 0;

  void add(double value) {
    const double gap = value - mean;
    mean += gap / ++count;
    squares += gap * (value - mean);
  }

  // A gene that is alone in its bin scores 1.
  double score(double value) const {
    return count < 2 ? value / mean : (value - mean) / std::sqrt(squares / (count - 1));
  }
};

// Genes that are left out score 0.
std::vector<double> scores_of(std::vector<Gene>& genes, int64_t width) {
  std::vector<double> scores(width);
  if (genes.empty()) return scores;
  const auto [lowest, highest] = std::ranges::minmax(genes, {}, &Gene::log_mean);
  const double step = (highest.log_mean - lowest.log_mean) / kBins;
  std::array<double, kBins - 1> edges{};
  for (int i = 1; i < kBins; ++i) edges[i - 1] = i * step + lowest.log_mean;
  std::array<Spread, kBins> bins{};
  for (Gene& gene : genes) {
    gene.bin = std::ranges::lower_bound(edges, gene.log_mean) - edges.begin();
    if (!std::isnan(gene.dispersion)) bins[gene.bin].add(gene.dispersion);
  }
  for (const Gene& gene : genes) scores[gene.column] = bins[gene.bin].score(gene.dispersion);
  return scores;
}

// The best `count`, and any that tie with the last of them.
std::vector<int64_t> best_of(std::span<const Gene> genes, std::span<const double> scores,
                             int64_t count) {
  std::vector<int64_t> best;
  for (const Gene& gene : genes) {
    if (!std::isnan(scores[gene.column])) best.push_back(gene.column);
  }
  std::ranges::sort(best, std::greater{}, [&](int64_t gene) { return scores[gene]; });
  if (std::ssize(best) <= count) return best;
  std::erase_if(best, [&, last = scores[best[count - 1]]](int64_t i) { return scores[i] < last; });
  return best;
}

std::vector<Gene> genes_of(const GeneSearch& search, const Tally& tally, int64_t batch,
                           bool only_expressed) {
  std::vector<Gene> genes;
  for (int64_t column = 0; column < search.width(); ++column) {
    const Moments moments = tally.at(batch, column);
    if (!(moments.max < std::exp(kLargestLogarithm))) {
      fail<ValueError>(
          "{0}: flavor=\"seurat\" needs log-normalised values, but the gene '{1}' has {2}. For "
          "counts, pass transforms=[NormalizeTotal('{3}', 1e4), Log1p('{3}')]",
          search.pass.origin(), search.genes[column],
          std::isnan(moments.max) ? "NaN" : fmt::format("one above {}", kLargestLogarithm),
          search.pass.field().name);
    }
    if (only_expressed && moments.max <= 0) continue;
    const double mean = moments.sum == 0 ? 1e-12 : moments.mean();
    const double ratio = moments.variance() / mean;
    genes.push_back({column, std::log1p(mean), ratio > 0 ? std::log(ratio) : kNaN});
  }
  return genes;
}

}  // namespace

std::vector<int64_t> by_dispersion(const GeneSearch& search, bool merges) {
  const auto tally =
      tally_columns(search.pass, search.groups, "gene dispersions", {.undoes_log1p = true});
  std::vector<int64_t> votes(search.width());
  std::vector<Spread> all_scores(search.width());
  for (const int64_t batch : search.batches) {
    check_interrupt();
    std::vector<Gene> genes = genes_of(search, *tally, batch, merges);
    const std::vector<double> scores = scores_of(genes, search.width());
    std::vector<int64_t> best = best_of(genes, scores, search.count);
    if (!merges) return best;
    for (const int64_t gene : best) ++votes[gene];
    for (int64_t gene = 0; gene < search.width(); ++gene) {
      if (std::isfinite(scores[gene])) all_scores[gene].add(scores[gene]);
    }
  }
  std::vector<int64_t> order = ordered_by(search.width(), [&](int64_t gene) {
    const Spread& own = all_scores[gene];
    return std::tuple(-votes[gene], own.count > 0 ? -own.mean : kInfinity,
                      std::string_view(search.genes[gene]));
  });
  order.resize(search.count);
  return order;
}

}  // namespace batchmill::stats
