#include "collate/genes/vocabulary.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>

#include "core/cloned.h"
#include "core/dtype.h"
#include "core/text.h"
#include "dataset/genes.h"

namespace batchmill::genes {
namespace {

struct Scratch {
  std::vector<std::int32_t> genes;
  std::vector<double> values;
  std::vector<double> converted;
  // For each gene of a vocabulary. They are all zero between rows.
  std::vector<double> sums;
  std::vector<uint64_t> present;
};

Scratch& own_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

bool counts(double value) { return std::abs(value) > 0; }

BATCHMILL_CLONED bool rises(std::span<const std::int32_t> genes) {
  int falls = 0;
  for (size_t i = 1; i < genes.size(); ++i) falls |= static_cast<int>(genes[i] <= genes[i - 1]);
  return falls == 0;
}

size_t without_zeros(std::span<std::int32_t> genes, std::span<double> values) {
  size_t kept = 0;
  for (size_t i = 0; i < genes.size(); ++i) {
    genes[kept] = genes[i];
    values[kept] = values[i];
    kept += counts(values[i]) ? 1 : 0;
  }
  return kept;
}

// Files whose genes were joined give such rows all the time, so this takes no comparisons.
size_t sort_and_merge(std::span<std::int32_t> genes, std::span<double> values, int64_t width) {
  const std::span sums = room_in(own_scratch().sums, width);
  const std::span present = room_in(own_scratch().present, ceil_div(width, 64));
  for (size_t i = 0; i < genes.size(); ++i) {
    sums[genes[i]] += values[i];
    present[genes[i] >> 6] |= uint64_t{1} << (genes[i] & 63);
  }
  size_t kept = 0;
  for (size_t word = 0; word < present.size(); ++word) {
    for (uint64_t bits = std::exchange(present[word], 0); bits != 0; bits &= bits - 1) {
      genes[kept] = static_cast<std::int32_t>(word * 64 + std::countr_zero(bits));
      values[kept] = std::exchange(sums[genes[kept]], 0);
      kept += counts(values[kept]) ? 1 : 0;
    }
  }
  return kept;
}

void require_named_genes(const FieldPipeline& pipeline, const Transform& transform) {
  const Field& field = pipeline.field;
  if (has_genes(field) && !is_complex(field.dtype)) return;
  fail<TypeError>("{}: {}: expected a matrix of real numbers with names for its genes, found {}{}",
                  pipeline.column->origin(), transform.describe(), type_text(field),
                  field.columns ? "" : " without names");
}

}  // namespace

Vocabulary::Vocabulary(FieldPipeline& pipeline, const GeneIds& ids, const Transform& transform)
    : names_(pipeline.field.columns),
      dtype_(pipeline.field.dtype),
      is_sparse_(pipeline.field.kind == Kind::Sparse) {
  require_named_genes(pipeline, transform);
  const std::string& origin = pipeline.column->origin();
  genes_.assign(names_->size() + 1, -1);
  std::unordered_set<std::string_view> seen;
  for (std::int32_t column = 0; column < std::ssize(*names_); ++column) {
    const auto found = ids.find((*names_)[column]);
    if (found == ids.end()) continue;
    if (!seen.insert(found->first).second) {
      fail<ValueError>(
          "{}: {}: several genes are named '{}'. Open the file with a gene_column of distinct "
          "names, or with duplicate_genes=\"sum\"",
          origin, transform.describe(), found->first);
    }
    genes_[column] = static_cast<std::int32_t>(ids_.size());
    columns_.push_back(column);
    ids_.push_back(found->second);
  }
  if (ids_.empty()) {
    fail<ValueError>(
        "{}: {}: none of the genes has a token. They are named like {}, and the ids like '{}'; "
        "gene_column= opens a file with other names",
        origin, transform.describe(), join(*names_, ", ", 3), ids.begin()->first);
  }
  not_counts_ = pipeline.add_warning(fmt::format(
      "{}: the field has negative values, or NaN, which is left out. It is probably scaled "
      "already: load the counts from raw/X or a layer",
      transform.describe()));
}

// Calls `take(gene, value)` for each stored value, with -1 for one that has no token.
template <class Take>
void Vocabulary::for_each_entry(const Row& row, const Take& take) const {
  const int64_t width = std::ssize(*names_);
  const int64_t stored = stored_in(row);
  const std::int32_t* const genes = genes_.data();
  const auto over = [&](const auto* values) {
    const auto by_index = [&](const auto* indices) {
      for (int64_t i = 0; i < stored; ++i)
        take(genes[std::min<int64_t>(indices[i], width)], values[i]);
    };
    if (is_sparse_) return std::visit(by_index, row.indices);
    for (int64_t i = 0; i < stored; ++i) take(genes[i], values[i]);
  };
  if (dtype_ == DType::Float32) return over(reinterpret_cast<const float*>(row.values));
  const std::span values = room_in(own_scratch().converted, stored);
  convert(row.values, dtype_, std::as_writable_bytes(values).data(), DType::Float64, stored);
  over(values.data());
}

Expressed Vocabulary::expressed(const Row& row) const {
  const std::span genes = room_in(own_scratch().genes, stored_in(row));
  const std::span values = room_in(own_scratch().values, stored_in(row));
  size_t kept = 0;
  int any_not_positive = 0;
  // Whether an entry stays is as good as random, so the loop does not branch on it.
  for_each_entry(row, [&](std::int32_t gene, auto value) {
    genes[kept] = gene;
    values[kept] = value;
    kept += static_cast<int>(gene >= 0);
    any_not_positive |= static_cast<int>(!(value > 0));
  });
  if (any_not_positive != 0) {
    const auto may_be_count = [](double value) { return value >= 0; };
    if (!std::ranges::all_of(values.first(kept), may_be_count)) not_counts_->raise();
    kept = without_zeros(genes.first(kept), values);
  }
  if (!rises(genes.first(kept))) kept = sort_and_merge(genes.first(kept), values, size());
  return {genes.first(kept), values.first(kept)};
}

void check_tokens(std::string_view kind, const GeneIds& ids, int64_t max_length,
                  std::initializer_list<std::optional<int64_t>> specials) {
  if (ids.empty()) fail<ValueError>("{}: expected the id of at least one gene", kind);
  for (const auto& [name, id] : ids) {
    if (id < 0) fail<ValueError>("{}: expected ids of 0 or more, but '{}' has {}", kind, name, id);
  }
  int64_t least = 1;
  for (const std::optional<int64_t>& id : specials) {
    if (!id) continue;
    if (*id < 0) fail<ValueError>("{}: expected special tokens of 0 or more, found {}", kind, *id);
    ++least;
  }
  if (max_length < least) {
    fail<ValueError>("{}: expected a max_length of at least {}, found {}", kind, least, max_length);
  }
}

uint64_t digest_of(const GeneIds& ids) {
  uint64_t key = 0;
  for (const auto& [name, id] : ids) key = key_of(key_of_text(name, key), id);
  return key;
}

void add_tokens(FieldPipeline& pipeline, std::string name,
                const std::shared_ptr<const TokenStep>& step, Draw draw) {
  pipeline.add({.step = step,
                .result = {std::move(name), Kind::Ragged, DType::Int64, {kRaggedAxis}},
                .draw = draw,
                .fusion = Fusion::None,
                .slow = true});
  pipeline.bound = step->bound();
}

}  // namespace batchmill::genes
