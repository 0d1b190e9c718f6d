// Cells as tokens: RankGenes and BinGenes.
//
// A *vocabulary* is the columns of a field that have a token, numbered in the field's order. It
// reduces a row, sparse or dense, to its *expressed* genes: those with a value other than zero. The
// two transforms then order them (falling_order.h), and write ragged rows. How long those are shows
// only in the values, so plans and budgets use a LengthBound (../length_bound.h).

#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "batchmill/gene_tokens.h"
#include "collate/own_transform.h"
#include "collate/pipeline.h"
#include "dataset/composite_columns.h"

namespace batchmill::genes {

/// In rising order of genes. It lies in the thread's scratch, until the thread's next row.
struct Expressed {
  std::span<const std::int32_t> genes;
  std::span<double> values;

  int64_t size() const { return std::ssize(genes); }
};

class Vocabulary {
 public:
  /// Throws unless the field is a matrix of real numbers in which some of `ids` name one gene each.
  Vocabulary(FieldPipeline& pipeline, const GeneIds& ids, const Transform& transform);

  int64_t size() const { return std::ssize(ids_); }
  int64_t id(std::int32_t gene) const { return ids_[gene]; }
  const std::string& name(std::int32_t gene) const { return (*names_)[columns_[gene]]; }

  /// The entries of a gene that a sparse row repeats are added up.
  Expressed expressed(const Row& row) const;

 private:
  int64_t stored_in(const Row& row) const { return is_sparse_ ? row.length : std::ssize(*names_); }
  template <class Take>
  void for_each_entry(const Row& row, const Take& take) const;

  Names names_;
  DType dtype_;
  bool is_sparse_;
  /// For each column and one more, which stands for ignored entries: its gene, or -1.
  std::vector<std::int32_t> genes_;
  std::vector<std::int32_t> columns_;
  std::vector<int64_t> ids_;
  LateWarningPtr not_counts_;
};

/// Makes a row of `specials` special tokens, and one for each expressed gene that fits.
class TokenStep : public Step {
 public:
  TokenStep(std::shared_ptr<const Vocabulary> vocabulary, int64_t specials, int64_t max_length)
      : vocabulary_(std::move(vocabulary)),
        specials_(specials),
        most_genes_(std::min(max_length - specials, vocabulary_->size())) {}

  LengthBound bound() const { return {specials_, specials_ + most_genes_}; }

  /// A batch is allocated before its rows are written, so `apply` finds the same genes again.
  int64_t length(const Row& row) const final {
    return specials_ + kept_of(vocabulary_->expressed(row));
  }

 protected:
  const Vocabulary& vocabulary() const { return *vocabulary_; }
  int64_t kept_of(const Expressed& cell) const { return std::min(cell.size(), most_genes_); }

 private:
  std::shared_ptr<const Vocabulary> vocabulary_;
  int64_t specials_;
  int64_t most_genes_;
};

/// Throws ValueError for no ids, a negative one, or a `max_length` with no room for a gene.
void check_tokens(std::string_view kind, const GeneIds& ids, int64_t max_length,
                  std::initializer_list<std::optional<int64_t>> specials);

/// What stands for the ids in a saved state.
uint64_t digest_of(const GeneIds& ids);

/// Adds a step that makes the ragged int64 field `name`.
void add_tokens(FieldPipeline& pipeline, std::string name,
                const std::shared_ptr<const TokenStep>& step, Draw draw = Draw::None);

/// The start of a thread's scratch, which only grows.
template <class T>
std::span<T> room_in(std::vector<T>& scratch, int64_t count) {
  if (std::ssize(scratch) < count) scratch.resize(count);
  return std::span(scratch).first(count);
}

}  // namespace batchmill::genes
