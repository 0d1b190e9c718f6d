#include "formats/cells/gene_join.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "formats/cells/names.h"

namespace batchmill::cells {
namespace {

using List = std::vector<std::string>;

// A gene whose name is missing has an empty one.
size_t count_named(const List& genes) { return genes.size() - std::ranges::count(genes, ""); }

// "3 in a.h5ad: X, 1 in b.h5ad: X"; empty if all genes have names.
std::string missing_names(const std::vector<const Column*>& lists) {
  List counts;
  for (const Column* matrix : lists) {
    const Names& genes = matrix->field().columns;
    const size_t missing = genes ? genes->size() - count_named(*genes) : 0;
    if (missing > 0) counts.push_back(fmt::format("{} in {}", missing, matrix->origin()));
  }
  return join(counts, ", ", 3);
}

// How a matrix's genes differ from another's; empty if they do not.
std::string difference(const Field& own, const Field& first) {
  if (own.shape != first.shape) {
    return fmt::format("{} genes, not {}", product(own.shape), product(first.shape));
  }
  if (!own.columns || !first.columns) return own.columns == first.columns ? "" : "one has no names";
  const auto [mine, theirs] = std::ranges::mismatch(*own.columns, *first.columns);
  if (mine == own.columns->end()) return "";
  return fmt::format("gene {} is '{}', not '{}'", mine - own.columns->begin(), printable(*mine),
                     printable(*theirs));
}

// Each name but the missing one once, in the order first met, if at least `least` of the lists have
// it.
List merge_lists(const std::vector<const Column*>& lists, size_t least) {
  struct Tally {
    size_t lists = 0;
    const Column* last = nullptr;
  };
  std::unordered_map<std::string_view, Tally> tallies;
  List merged;
  for (const Column* matrix : lists) {
    for (const std::string& gene : genes_of(*matrix)) {
      if (gene.empty()) continue;
      Tally& tally = tallies[gene];
      if (tally.lists == 0) merged.push_back(gene);
      if (std::exchange(tally.last, matrix) != matrix) ++tally.lists;
    }
  }
  std::erase_if(merged, [&](const std::string& gene) { return tallies[gene].lists < least; });
  return merged;
}

GenePlaces places_of(const List& genes) {
  GenePlaces places(genes.size());
  for (size_t i = 0; i < genes.size(); ++i) {
    if (!genes[i].empty() && !places.emplace(genes[i], i).second) {
      fail<ValueError>("genes lists '{}' more than once", printable(genes[i]));
    }
  }
  return places;
}

// Files that name their genes differently share few, and would otherwise join without a sign.
void check_overlap(const std::vector<const Column*>& lists, std::vector<std::string>& warnings) {
  const List& first = genes_of(*lists[0]);
  std::unordered_set<std::string_view> known(first.begin(), first.end());
  known.erase("");
  List poor;
  for (const Column* matrix : std::span(lists).subspan(1)) {
    const List& own = genes_of(*matrix);
    const size_t shared =
        std::ranges::count_if(own, [&](const std::string& gene) { return known.contains(gene); });
    if (2 * shared >= std::min(count_named(own), count_named(first))) continue;
    poor.push_back(fmt::format("{} shares only {} of its {} genes", matrix->origin(),
                               count_text(static_cast<int64_t>(shared)),
                               count_text(std::ssize(own))));
  }
  if (poor.empty()) return;
  warnings.push_back(fmt::format("poor overlap with the genes of {}: {}; {}", lists[0]->origin(),
                                 join(poor, ", ", 3), kMatchingHint));
}

void check_inner(const std::vector<const Column*>& lists, const List& joined,
                 std::vector<std::string>& warnings) {
  size_t fewest = SIZE_MAX;
  for (const Column* matrix : lists) fewest = std::min(fewest, count_named(genes_of(*matrix)));
  const auto is_empty = [](const Column* matrix) { return genes_of(*matrix).empty(); };
  if (joined.empty() && std::ranges::none_of(lists, is_empty)) {
    fail<ValueError>("{} and the other files have no gene in common; {}", lists[0]->origin(),
                     kMatchingHint);
  }
  const size_t before = warnings.size();
  check_overlap(lists, warnings);
  if (warnings.size() == before && lists.size() > 1 && 2 * joined.size() < fewest) {
    warnings.push_back(fmt::format(
        "poor overlap: {} and the other files share only {} genes, though each has {} or more",
        lists[0]->origin(), joined.size(), fewest));
  }
}

void check_listed(const std::vector<const Column*>& lists, const List& listed,
                  const GeneMappings& mappings, std::vector<std::string>& warnings) {
  List absent;
  for (size_t i = 0; i < listed.size(); ++i) {
    const auto has = [&](const auto& entry) {
      return entry.second.measured.template values<bool>()[i];
    };
    if (std::ranges::none_of(mappings, has)) absent.push_back(printable(listed[i]));
  }
  if (absent.size() == listed.size()) {
    fail<ValueError>("{}: none of the genes asked for ({}) is in any file; {}", lists[0]->origin(),
                     join(absent, ", ", 3), kMatchingHint);
  }
  if (!absent.empty()) {
    warnings.push_back(fmt::format("{} of the genes asked for are in no file, and read as zero: {}",
                                   absent.size(), join(absent, ", ", 5)));
  }
  List poor;
  for (const Column* matrix : lists) {
    const int64_t found = mappings.at(&genes_of(*matrix)).found;
    if (2 * found < std::ssize(listed)) {
      poor.push_back(fmt::format("{} has only {}", matrix->origin(), count_text(found)));
    }
  }
  if (poor.empty()) return;
  warnings.push_back(fmt::format("poor overlap with the {} genes asked for: {}; {}", listed.size(),
                                 join(poor, ", ", 3), kMatchingHint));
}

std::vector<Joined> unchanged(const std::vector<ColumnPtr>& matrices) {
  const Array all = Array::copy_of(std::vector(product(matrices[0]->field().shape), true));
  std::vector<Joined> joined;
  joined.reserve(matrices.size());
  for (const ColumnPtr& matrix : matrices) joined.push_back({matrix, all});
  return joined;
}

}  // namespace

std::vector<Joined> join_genes(const std::vector<ColumnPtr>& matrices, const CellOptions& options,
                               std::vector<std::string>& warnings) {
  const std::vector<const Column*> lists = distinct_lists(matrices);
  const auto* listed = std::get_if<List>(&options.genes);
  const auto is = [&](GeneJoin rule) {
    return !listed && std::get<GeneJoin>(options.genes) == rule;
  };
  bool same = true;
  for (const Column* matrix : lists) {
    const std::string differs = difference(matrix->field(), lists[0]->field());
    same &= differs.empty();
    if (!differs.empty() && is(GeneJoin::Same)) {
      fail<ValueError>(
          "{} has other genes than {} ({}); match them by name with genes=\"inner\", \"outer\" or "
          "a list",
          matrix->origin(), lists[0]->origin(), differs);
    }
  }
  const std::string missing = listed ? "" : missing_names(lists);
  const bool pairs_missing = !missing.empty() && matrices.size() > 1;
  if (same && !listed && options.duplicate_genes == DuplicateGenes::Error &&
      (!pairs_missing || is(GeneJoin::Same))) {
    if (pairs_missing) {
      warnings.push_back(
          fmt::format("genes with a missing name ({}) are joined by position; leave them out with "
                      "genes=\"inner\", or match on another var column with gene_column=",
                      missing));
    }
    return unchanged(matrices);
  }
  if (!missing.empty()) {
    warnings.push_back(fmt::format(
        "left out the genes with a missing name ({}), which match nothing; to keep them, match on "
        "another var column with gene_column=",
        missing));
  }

  if (listed && listed->empty()) fail<ValueError>("expected at least one name in genes");
  const Names genes =
      shared_names(listed ? *listed : merge_lists(lists, is(GeneJoin::Inner) ? lists.size() : 1));
  if (is(GeneJoin::Inner)) check_inner(lists, *genes, warnings);
  if (is(GeneJoin::Outer)) check_overlap(lists, warnings);
  const GenePlaces places = places_of(*genes);
  GeneMappings mappings;
  for (const Column* matrix : lists) {
    mappings[&genes_of(*matrix)] =
        map_genes(*matrix, places, genes->size(), options.duplicate_genes);
  }
  if (listed) check_listed(lists, *genes, mappings, warnings);
  return rearranged(matrices, mappings, genes);
}

void add_mask(Table& table, const std::string& field, const Joined& joined) {
  const std::string name = mask_name(field);
  const std::string origin = mask_name(joined.matrix->origin());
  if (std::ranges::count(table.columns, name, &NamedColumn::name) > 0) {
    fail<ValueError>("{}: there is a field of that name already", origin);
  }
  const ColumnPtr mask = repeated_column(joined.measured, table.rows, origin);
  Field described = mask->field();
  described.columns = joined.matrix->field().columns;
  table.columns.push_back({name, described_column(mask, std::move(described))});
}

}  // namespace batchmill::cells
