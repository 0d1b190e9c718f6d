#include <algorithm>
#include <bit>
#include <cmath>

#include "collate/genes/falling_order.h"
#include "collate/genes/vocabulary.h"

namespace batchmill {
namespace genes {
namespace {

class RankStep final : public TokenStep {
 public:
  RankStep(const std::shared_ptr<const Vocabulary>& genes, const RankGenesOptions& options)
      : TokenStep(genes, (options.first ? 1 : 0) + (options.last ? 1 : 0), options.max_length),
        first_(options.first),
        last_(options.last) {
    for (std::int32_t gene = 0; options.medians && gene < genes->size(); ++gene) {
      medians_.push_back(options.medians->at(genes->name(gene)));
    }
  }

  // Geneformer also scales the cell to a total, which changes no rank.
  bool apply(const Row& row, std::byte* out) const override {
    const Expressed cell = vocabulary().expressed(row);
    for (int64_t i = 0; !medians_.empty() && i < cell.size(); ++i) {
      cell.values[i] /= medians_[cell.genes[i]];
    }
    auto* token = reinterpret_cast<int64_t*>(out);
    if (first_) *token++ = *first_;
    for (const auto i : falling_order(cell.values).first(kept_of(cell))) {
      *token++ = vocabulary().id(cell.genes[i]);
    }
    if (last_) *token = *last_;
    return true;
  }

 private:
  std::optional<int64_t> first_;
  std::optional<int64_t> last_;
  std::vector<double> medians_;
};

class RankGenes final : public OwnTransform {
 public:
  RankGenes(std::string field, GeneIds ids, RankGenesOptions options)
      : OwnTransform(std::move(field)), ids_(std::move(ids)), options_(std::move(options)) {
    check_tokens("RankGenes", ids_, options_.max_length, {options_.first, options_.last});
    if (options_.medians) keep_genes_with(*options_.medians);
    digest_ = key_of(digest_, digest_of(ids_));
  }

  Call call() const override {
    Call call{"RankGenes", {}};
    call.add("genes", int64_t{std::ssize(ids_)});
    call.add("digest", digest_);
    call.add("max_length", options_.max_length);
    if (options_.first) call.add("first", *options_.first);
    if (options_.last) call.add("last", *options_.last);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const auto vocabulary = std::make_shared<const Vocabulary>(pipeline, ids_, *this);
    add_tokens(pipeline, "input_ids", std::make_shared<RankStep>(vocabulary, options_));
  }

 private:
  void keep_genes_with(const std::map<std::string, double>& medians) {
    const std::string example = ids_.begin()->first;
    std::erase_if(ids_, [&](const auto& gene) {
      const auto found = medians.find(gene.first);
      return found == medians.end() || std::isnan(found->second);
    });
    if (ids_.empty()) {
      fail<ValueError>("RankGenes: none of the genes in ids, such as '{}', has a median", example);
    }
    for (const auto& [name, id] : ids_) {
      const double median = medians.at(name);
      if (median <= 0 || std::isinf(median)) {
        fail<ValueError>(
            "RankGenes: expected finite medians above 0, but '{}' has {}; take them over the cells "
            "that express the gene, or give NaN to leave it out",
            name, median);
      }
      digest_ = key_of(digest_, std::bit_cast<uint64_t>(median));
    }
  }

  GeneIds ids_;
  RankGenesOptions options_;
  uint64_t digest_ = 0;
};

}  // namespace
}  // namespace genes

TransformPtr rank_genes(std::string field, GeneIds ids, RankGenesOptions options) {
  return std::make_shared<genes::RankGenes>(std::move(field), std::move(ids), std::move(options));
}

}  // namespace batchmill
