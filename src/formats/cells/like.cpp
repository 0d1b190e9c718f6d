#include "formats/cells/like.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/conform.h"
#include "dataset/genes.h"
#include "formats/cells/gene_join.h"
#include "formats/cells/names.h"

namespace batchmill {
namespace {

// Whether `gene_mask` made it, so that no file has it.
bool is_made_mask(const Schema& like, std::string_view name) {
  return like.contains(name) && is_gene_mask(name, like[name]) && has_genes(like[name]) &&
         like.contains(name.substr(0, name.size() - cells::mask_name("").size()));
}

bool has_genes_of_x(std::string_view name) { return name == "X" || name.starts_with("layers/"); }

// A name that repeats or is missing tells no gene, so only the very same list can be matched then.
cells::GeneMapping map_like(const Column& matrix, const std::vector<std::string>& genes,
                            DuplicateGenes duplicates) {
  const std::vector<std::string>& own = cells::genes_of(matrix);
  if (own == genes) {
    return {nullptr, Array::copy_of(std::vector(genes.size(), true)), std::ssize(genes)};
  }
  cells::GenePlaces places(genes.size());
  for (size_t i = 0; i < genes.size(); ++i) {
    if (genes[i].empty() || places.emplace(genes[i], i).second) continue;
    fail<ValueError>(
        "{} has other genes than like=, in which several are named '{}'; open the first files with "
        "gene_column= or duplicate_genes= too",
        matrix.origin(), printable(genes[i]));
  }
  cells::GeneMapping mapping = cells::map_genes(matrix, places, genes.size(), duplicates);
  if (mapping.found > 0) return mapping;
  fail<ValueError>("{} has none of the {} genes of like=: it names them as {}, and like= as {}; {}",
                   matrix.origin(), count_text(std::ssize(genes)), printable(join(own, ", ", 2)),
                   printable(join(genes, ", ", 2)), cells::kMatchingHint);
}

}  // namespace

Names genes_of_like(const Schema& like, const std::string& name) {
  if (like.contains(name)) return has_genes(like[name]) ? like[name].columns : nullptr;
  if (!has_genes_of_x(name)) return nullptr;
  if (like.contains("X")) return genes_of_like(like, "X");
  for (const Field& field : like) {
    if (has_genes_of_x(field.name) && has_genes(field)) return field.columns;
  }
  return nullptr;
}

std::vector<cells::Joined> genes_like(const std::vector<ColumnPtr>& matrices,
                                      const std::vector<std::string>& genes,
                                      DuplicateGenes duplicates,
                                      std::vector<std::string>& warnings) {
  cells::GeneMappings mappings;
  std::map<const std::vector<std::string>*, std::string> lacks;
  for (const Column* matrix : cells::distinct_lists(matrices)) {
    const std::vector<std::string>* own = &cells::genes_of(*matrix);
    const cells::GeneMapping& mapping = mappings[own] = map_like(*matrix, genes, duplicates);
    std::vector<std::string> absent;
    for (size_t i = 0; i < genes.size(); ++i) {
      if (!mapping.measured.values<bool>()[i]) absent.push_back(printable(genes[i]));
    }
    if (absent.empty()) continue;
    lacks[own] =
        fmt::format("lacks {} of the {} genes of like= ({})", count_text(std::ssize(absent)),
                    count_text(std::ssize(genes)), join(absent, ", ", 3));
  }
  std::vector<std::string> lacking;
  for (const ColumnPtr& matrix : matrices) {
    const auto found = lacks.find(&cells::genes_of(*matrix));
    if (found != lacks.end()) lacking.push_back(matrix->origin() + " " + found->second);
  }
  if (!lacking.empty()) warnings.push_back(join(lacking, "; ", 3) + ". Missing genes read as zero");
  return cells::rearranged(matrices, mappings, cells::shared_names(genes));
}

OpenOptions with_fields_to_read(OpenOptions options) {
  if (!options.like) {
    if (options.unseen != UnseenLabel::Error) fail<ValueError>("unseen= needs like=");
    return options;
  }
  if (std::holds_alternative<std::vector<std::string>>(options.cells.genes)) {
    fail<ValueError>("like= gives the genes, so genes= cannot list them too");
  }
  if (!options.fields) options.fields = options.like->names();
  std::erase_if(*options.fields, [&](const std::string& name) {
    return name == options.cells.source_field || is_made_mask(*options.like, name);
  });
  return options;
}

std::vector<std::string> take_genes_of_like(std::span<Table* const> tables,
                                            const OpenOptions& options,
                                            std::vector<std::string>& warnings) {
  std::vector<std::string> taken;
  if (!options.like) return taken;
  const Schema& like = *options.like;
  const std::vector<std::string> fields = tables[0]->names();
  // Layers share their genes with X, so they have nothing new to tell.
  std::set<std::pair<Names, std::vector<std::string>>> told;
  for (size_t place = 0; place < fields.size(); ++place) {
    const std::string& name = fields[place];
    const Names genes = genes_of_like(like, name);
    if (!genes || !(like.contains(name) || has_genes(tables[0]->columns[place].column->field()))) {
      continue;
    }
    taken.push_back(name);
    std::vector<ColumnPtr> matrices;
    for (const Table* table : tables) matrices.push_back(table->columns[place].column);
    const bool is_new = told.emplace(matrices[0]->field().columns, *genes).second;
    std::vector<std::string> repeated;
    const std::vector<cells::Joined> joined =
        genes_like(matrices, *genes, options.cells.duplicate_genes, is_new ? warnings : repeated);
    const bool has_mask = options.cells.gene_mask || is_made_mask(like, cells::mask_name(name));
    for (size_t i = 0; i < tables.size(); ++i) {
      tables[i]->columns[place].column = joined[i].matrix;
      if (has_mask) cells::add_mask(*tables[i], name, joined[i]);
    }
  }
  return taken;
}

void take_types_of_like(Table& table, const OpenOptions& options) {
  const Schema& like = options.like.value();
  for (auto& [name, column] : table.columns) {
    if (like.contains(name)) column = conformed(column, like[name], options.unseen);
  }
  std::ranges::stable_sort(table.columns, {}, [&](const NamedColumn& one) {
    return like.contains(one.name) ? like.index_of(one.name) : like.size();
  });
}

void require_codes_of_like(const Table& united, const Schema& like) {
  for (const auto& [name, column] : united.columns) {
    if (!like.contains(name) || !like[name].categories) continue;
    if (column->field().categories->size() == like[name].categories->size()) continue;
    fail<ValueError>(
        "like= lists a category of '{}' twice, so several files cannot keep its codes; give the "
        "two different names",
        name);
  }
}

}  // namespace batchmill
