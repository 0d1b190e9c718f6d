// Views of some of the genes, in every matrix that has them.

#include <algorithm>
#include <unordered_map>

#include "batchmill/annotations.h"
#include "core/host.h"
#include "core/mapped.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/base_columns.h"
#include "dataset/concat_column.h"
#include "dataset/genes.h"

namespace batchmill {
namespace {

using List = std::vector<std::string>;

// Some items of each row of a dense column, which stays dense.
class PickedItems final : public ForwardingColumn {
 public:
  PickedItems(Field field, ColumnPtr base, std::vector<int64_t> picked)
      : ForwardingColumn(std::move(field), std::move(base)), picked_(std::move(picked)) {}

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const int64_t width = base().field().shape[0];
    const auto store = [this, width, target](int64_t first, const std::byte* items, DType dtype,
                                             int64_t count) {
      for (int64_t slot = first / width; slot * width < first + count; ++slot) {
        for (int64_t i = 0; i < std::ssize(picked_); ++i) {
          const int64_t at = slot * width + picked_[i] - first;
          if (at < 0 || at >= count) continue;
          target.put(slot * std::ssize(picked_) + i, items + at * item_size(dtype), dtype, 1);
        }
      }
    };
    base().read(runs, target.diverted_to(store, width), job);
  }

  Identity identity() const override { return Identity::of("picked items", base(), picked_); }
  // A base would be taken to have the same columns.
  Provenance provenance() const override { return {}; }

 private:
  std::vector<int64_t> picked_;
};

// Where a list of genes has the wanted ones.
struct Match {
  std::vector<int64_t> places;
  List absent;
  List ambiguous;
};

Match match_names(const List& own, const List& wanted) {
  constexpr int64_t kSeveral = -1;
  std::unordered_map<std::string_view, int64_t> place_of(own.size());
  for (int64_t i = 0; i < std::ssize(own); ++i) {
    if (own[i].empty()) continue;
    if (const auto [at, is_new] = place_of.emplace(own[i], i); !is_new) at->second = kSeveral;
  }
  Match match;
  std::vector<bool> taken(own.size());
  for (const std::string& name : wanted) {
    const auto found = place_of.find(name);
    if (found == place_of.end()) {
      match.absent.push_back(name);
    } else if (found->second == kSeveral || taken[found->second]) {
      match.ambiguous.push_back(name);
    } else {
      match.places.push_back(found->second);
      taken[found->second] = true;
    }
  }
  return match;
}

ColumnPtr with_genes_at(const NamedColumn& matrix, const std::vector<int64_t>& places,
                        const Names& names) {
  Field field = matrix.column->field();
  const int64_t width = field.shape[0];
  if (std::ssize(places) == width && std::ranges::is_sorted(places)) return matrix.column;
  field.shape = {std::ssize(places)};
  field.columns = names;
  if (is_gene_mask(matrix.name, field)) {
    return std::make_shared<PickedItems>(std::move(field), matrix.column, places);
  }
  ColumnPtr sparse = as_sparse(matrix.column);
  std::vector<std::int32_t> map(width, -1);
  for (size_t i = 0; i < places.size(); ++i) map[places[i]] = static_cast<std::int32_t>(i);
  field.kind = Kind::Sparse;
  const auto shared = std::make_shared<const std::vector<std::int32_t>>(std::move(map));
  return concat_column(std::move(field), {{std::move(sparse), shared}});
}

// Layers and masks have the very list of their matrix, in which a name may repeat.
bool has_same_genes(const NamedColumn& one, const NamedColumn& chosen) {
  const Field& own = one.column->field();
  const Field& other = chosen.column->field();
  if (own.shape != other.shape || !has_columns(own)) return false;
  if (own.columns && other.columns) return *own.columns == *other.columns;
  const bool is_layer = one.name.starts_with("layers/") || one.name == "X_measured";
  return !own.columns && !other.columns && (&one == &chosen || is_layer);
}

void require_unambiguous(const Column& matrix, const Match& match) {
  if (match.ambiguous.empty()) return;
  fail<ValueError>(
      "{}: several genes are named '{}'; select them with a mask, or open the files with "
      "gene_column= or duplicate_genes=",
      matrix.origin(), printable(match.ambiguous[0]));
}

// The genes at `places` in `chosen`, there and in the other matrices.
Dataset with_genes(const Table& table, const NamedColumn& chosen,
                   const std::vector<int64_t>& places) {
  Names names;
  if (const Names& all = chosen.column->field().columns) {
    names = std::make_shared<const List>(mapped(places, [&](int64_t at) { return (*all)[at]; }));
  }
  Table view = table;
  List partial;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const NamedColumn& one = table.columns[i];
    const Field& field = one.column->field();
    if (has_same_genes(one, chosen)) {
      view.columns[i].column = with_genes_at(one, places, names);
    } else if (names && has_genes(field)) {
      const Match match = match_names(*field.columns, *names);
      if (match.absent.empty()) {
        require_unambiguous(*one.column, match);
        view.columns[i].column = with_genes_at(one, match.places, names);
      } else if (match.absent.size() < names->size() || one.name == "X") {
        partial.push_back(fmt::format("{} lacks {}", one.name, match.absent.size()));
      }
    }
  }
  if (!partial.empty()) {
    warn(fmt::format("select_genes leaves a matrix whole unless it has all {} genes: {}",
                     places.size(), join(partial, ", ", 5)));
  }
  return Dataset(std::move(view));
}

void require_distinct(List names) {
  if (names.empty()) fail<ValueError>("expected at least one gene");
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    fail<ValueError>("the gene '{}' is listed more than once", printable(*twice));
  }
}

}  // namespace

Dataset select_genes(const Dataset& dataset, const List& names) {
  require_distinct(names);
  const Table& table = dataset.table();
  std::vector<const NamedColumn*> named;
  for (const NamedColumn& one : table.columns) {
    if (has_genes(one.column->field())) named.push_back(&one);
  }
  if (named.empty()) {
    fail<ValueError>("no field has genes with names; the fields are {}", join(table.names()));
  }
  std::ranges::stable_partition(named, [](const NamedColumn* one) { return one->name == "X"; });
  for (const NamedColumn* one : named) {
    const Match match = match_names(*one->column->field().columns, names);
    if (!match.absent.empty()) continue;
    require_unambiguous(*one->column, match);
    return with_genes(table, *one, match.places);
  }
  const Column& first = *named[0]->column;
  const List& own = *first.field().columns;
  const List absent = match_names(own, names).absent;
  fail<KeyError>(
      "{} lacks {} of the {} genes: {}. Its own are named like {}. To read those that it lacks as "
      "zero, open it with genes=",
      first.origin(), absent.size(), names.size(), join(absent, ", ", 5), join(own, ", ", 3));
}

Dataset mask_genes(const Dataset& dataset, const std::vector<bool>& mask) {
  const NamedColumn* matrix = main_matrix(dataset.table());
  if (!matrix) refuse_no_genes(dataset.table());
  const int64_t width = matrix->column->field().shape[0];
  if (std::ssize(mask) != width) {
    fail<IndexError>("the mask has {} entries, but '{}' has {} genes", mask.size(), matrix->name,
                     width);
  }
  std::vector<int64_t> places;
  for (int64_t i = 0; i < width; ++i) {
    if (mask[i]) places.push_back(i);
  }
  if (places.empty()) fail<ValueError>("the mask selects no gene");
  return with_genes(dataset.table(), *matrix, places);
}

}  // namespace batchmill
