// Two pipelines read the one column, for the ids and for the bins. Their steps get the same random
// numbers, and so sample the same genes.

#include <algorithm>
#include <cmath>

#include "collate/genes/falling_order.h"
#include "collate/genes/vocabulary.h"

namespace batchmill {
namespace genes {
namespace {

constexpr int64_t kMostBins = 65536;

// `wanted` of the numbers below `count`, rising, with each such set equally likely.
std::span<const std::int32_t> sample(int64_t count, int64_t wanted, Random& random) {
  thread_local std::vector<std::int32_t> scratch;
  const std::span chosen = room_in(scratch, wanted);
  for (std::int32_t i = 0, kept = 0; kept < wanted; ++i) {
    chosen[kept] = i;
    kept += count == wanted || random.below(count - i) < wanted - kept ? 1 : 0;
  }
  return chosen;
}

// It rounds as numpy.quantile does, since that decides whether a value equals an edge.
double between(double low, double high, double part) {
  if (part == 0 || low == high) return low;
  const double gap = high - low;
  const double edge = part < 0.5 ? low + gap * part : high - gap * (1 - part);
  return std::isnan(edge) ? low : edge;
}

// Evenly spaced quantiles of some values, from the least to the greatest.
std::span<const double> edges_of(std::span<const double> values,
                                 std::span<const std::uint32_t> falling, int64_t count) {
  thread_local std::vector<double> scratch;
  const std::span edges = room_in(scratch, count);
  const int64_t last = std::ssize(values) - 1;
  const auto rising = [&](int64_t i) { return values[falling[last - std::min(i, last)]]; };
  edges[0] = rising(0);
  const double step = 1 / static_cast<double>(std::max<int64_t>(1, count - 1));
  for (int64_t i = 1; i < count; ++i) {
    const double place =
        static_cast<double>(last) * (i == count - 1 ? 1 : static_cast<double>(i) * step);
    const auto below = static_cast<int64_t>(place);
    edges[i] = between(rising(below), rising(below + 1), place - std::floor(place));
  }
  return edges;
}

// Counts tie all the time. Spreading a tie over the edges that it equals keeps the bins even.
void replace_with_bins(std::span<double> values, int64_t bins, Random& random) {
  if (values.empty()) return;
  const std::span falling = falling_order(values);
  const std::span edges = edges_of(values, falling, bins - 1);
  int64_t at_or_below = std::ssize(edges);
  int64_t below = at_or_below;
  for (const std::uint32_t i : falling) {
    while (at_or_below > 1 && edges[at_or_below - 1] > values[i]) --at_or_below;
    while (below > 0 && edges[below - 1] >= values[i]) --below;
    values[i] = static_cast<double>(at_or_below - random.below(at_or_below - below));
  }
}

// The genes of a cell that are sampled. Each kind of step writes something else for them.
class SampleStep : public TokenStep {
 public:
  SampleStep(std::shared_ptr<const Vocabulary> genes, const BinGenesOptions& options)
      : TokenStep(std::move(genes), options.first ? 1 : 0, options.max_length), options_(options) {}

  bool apply(const Row& row, std::byte* out) const final {
    const Expressed cell = vocabulary().expressed(row);
    Random random = row.random();
    const std::span chosen = sample(cell.size(), kept_of(cell), random);
    write(cell, chosen, random, reinterpret_cast<int64_t*>(out));
    return true;
  }

 protected:
  const BinGenesOptions& options() const { return options_; }

 private:
  virtual void write(const Expressed& cell, std::span<const std::int32_t> chosen, Random& random,
                     int64_t* out) const = 0;

  BinGenesOptions options_;
};

class IdStep final : public SampleStep {
 public:
  using SampleStep::SampleStep;

 private:
  void write(const Expressed& cell, std::span<const std::int32_t> chosen, Random& /*random*/,
             int64_t* out) const override {
    if (const std::optional<int64_t>& first = options().first) *out++ = *first;
    for (const std::int32_t i : chosen) *out++ = vocabulary().id(cell.genes[i]);
  }
};

class BinStep final : public SampleStep {
 public:
  using SampleStep::SampleStep;

 private:
  void write(const Expressed& cell, std::span<const std::int32_t> chosen, Random& random,
             int64_t* out) const override {
    replace_with_bins(cell.values, options().bins, random);
    if (options().first) *out++ = 0;
    for (const std::int32_t i : chosen) *out++ = static_cast<int64_t>(cell.values[i]);
  }
};

class BinGenes final : public OwnTransform {
 public:
  BinGenes(std::string field, GeneIds ids, const BinGenesOptions& options)
      : OwnTransform(std::move(field)),
        ids_(std::move(ids)),
        options_(options),
        digest_(digest_of(ids_)) {
    check_tokens("BinGenes", ids_, options.max_length, {options.first});
    if (options.bins < 2 || options.bins > kMostBins) {
      fail<ValueError>("BinGenes: expected bins from 2 to {}, found {}", kMostBins, options.bins);
    }
  }

  Call call() const override {
    Call call{"BinGenes", {}};
    call.add("genes", int64_t{std::ssize(ids_)});
    call.add("digest", digest_);
    call.add("bins", options_.bins);
    call.add("max_length", options_.max_length);
    if (options_.first) call.add("first", *options_.first);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const auto vocabulary = std::make_shared<const Vocabulary>(pipeline, ids_, *this);
    FieldPipeline values = pipeline;
    add_tokens(values, "values", std::make_shared<BinStep>(vocabulary, options_), Draw::Genes);
    add_tokens(pipeline, "input_ids", std::make_shared<IdStep>(vocabulary, options_), Draw::Genes);
    pipeline.branches.push_back(std::move(values));
  }

 private:
  GeneIds ids_;
  BinGenesOptions options_;
  uint64_t digest_;
};

}  // namespace
}  // namespace genes

TransformPtr bin_genes(std::string field, GeneIds ids, BinGenesOptions options) {
  return std::make_shared<genes::BinGenes>(std::move(field), std::move(ids), options);
}

}  // namespace batchmill
