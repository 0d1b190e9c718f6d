#include "cache/kept_lengths.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cache/facts.h"
#include "core/executor.h"
#include "core/extents.h"
#include "dataset/base_columns.h"

namespace batchmill::cache {
namespace {

using Lengths = std::vector<std::uint32_t>;

class KnownLengths final : public ForwardingColumn {
 public:
  KnownLengths(const ColumnPtr& base, Lengths lengths)
      : ForwardingColumn(base->field(), base), lengths_(std::move(lengths)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    for (const int64_t row : rows) *out++ = lengths_[row];
  }

  Identity identity() const override { return base().identity(); }

 private:
  Lengths lengths_;
};

// Gives each thread whole chunks, so that none is decoded twice.
void learn(const Column& column, int threads) {
  const Blocks blocks = column.blocks(std::llround(1.4 * column.layout().chunk_rows));
  parallel_for(blocks.count(), threads, [&](int64_t block) {
    for (int64_t at = blocks.begin(block); at < blocks.ends[block]; at += 64) {
      const int64_t row = blocks.row_at(at);
      int64_t length = 0;
      column.lengths({&row, 1}, &length);
    }
  });
}

// Unset if one is too great to keep.
std::optional<Lengths> lengths_of(const Column& column) {
  Lengths all;
  all.reserve(column.rows());
  std::vector<int64_t> some;
  scan_rows(column.rows(), [&](std::span<const int64_t> rows) {
    some.resize(rows.size());
    column.lengths(rows, some.data());
    if (std::ranges::max(some) > UINT32_MAX) return false;
    all.insert(all.end(), some.begin(), some.end());
    return true;
  });
  return std::ssize(all) == column.rows() ? std::optional(std::move(all)) : std::nullopt;
}

ColumnPtr kept_in(const CacheFolderPtr& folder, const ColumnPtr& column, int threads) {
  const auto of_base = [&](const ColumnPtr& base) { return kept_in(folder, base, threads); };
  if (ColumnPtr view = column->with_base(of_base)) return view;
  const Identity identity = Identity::of("row lengths 1", *column);
  const auto bytes = load_fact(folder, identity);
  if (bytes && std::ssize(*bytes) == column->rows() * int64_t{sizeof(std::uint32_t)}) {
    Lengths lengths(column->rows());
    std::memcpy(lengths.data(), bytes->data(), bytes->size());
    return std::make_shared<KnownLengths>(column, std::move(lengths));
  }
  learn(*column, threads);
  if (const std::optional<Lengths> lengths =
          identity.known() ? lengths_of(*column) : std::nullopt) {
    store_fact(folder, identity, column->origin() + " (row lengths)",
               std::as_bytes(std::span(*lengths)));
  }
  return column;
}

}  // namespace

Table with_lengths_learned(Table table, const CacheFolderPtr& folder, int threads) {
  for (auto& [name, column] : table.columns) {
    const Kind kind = column->field().kind;
    const bool has_lists = kind == Kind::Ragged || kind == Kind::String;
    if (!has_lists || table.rows == 0 || !column->layout().transposed) continue;
    if (folder) {
      column = kept_in(folder, column, threads);
    } else {
      learn(*column, threads);
    }
  }
  return table;
}

}  // namespace batchmill::cache
