#include "formats/cells/like.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/conform.h"
#include "dataset/genes.h"
#include "formats/cells/gene_join.h"

namespace batchmill {
namespace {

// Whether `gene_mask` made it, so that no file has it.
bool is_made_mask(const Schema& like, std::string_view name) {
  return like.contains(name) && is_gene_mask(name, like[name]) && has_genes(like[name]) &&
         like.contains(name.substr(0, name.size() - cells::mask_name("").size()));
}

bool has_genes_of_x(std::string_view name) { return name == "X" || name.starts_with("layers/"); }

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
    const std::vector<cells::Joined> joined = cells::genes_like(
        matrices, *genes, options.cells.duplicate_genes, is_new ? warnings : repeated);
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
