// Makes many single-cell files fit together.

#include <algorithm>
#include <set>

#include "core/host.h"
#include "core/mapped.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/concat.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/gene_join.h"
#include "formats/cells/like.h"

namespace batchmill {
namespace {

struct Member {
  Table* table;
  const std::string* name;

  ColumnPtr find(const std::string& field) const {
    const auto found = std::ranges::find(table->columns, field, &NamedColumn::name);
    return found == table->columns.end() ? nullptr : found->column;
  }

  std::string origin(const std::string& field) const { return *name + ": " + field; }

  // Stands in for a field of this type that the file lacks.
  ColumnPtr missing(const std::string& field, const Field& type, const OpenOptions& options) const {
    if (options.like && options.like->contains(field)) {
      const Field& like = (*options.like)[field];
      if (like.kind != Kind::String && !like.categories && like.dtype < DType::Float16) {
        fail<ValueError>(
            "{} has no field '{}', and the {} of like= cannot be missing; leave it out with "
            "fields=",
            *name, field, dtype_name(like.dtype));
      }
    }
    return missing_column(type, table->rows, origin(field));
  }

  void add(const std::string& field, ColumnPtr column) const {
    if (find(field)) fail<ValueError>("{}: there is a field of that name already", origin(field));
    table->columns.push_back({field, std::move(column)});
  }
};

// A file with no cells has no say in the fields or the genes, unless all are like that.
std::vector<Member> members_of(std::vector<Table>& tables, const std::vector<std::string>& names) {
  std::vector<Member> members;
  for (size_t i = 0; i < tables.size(); ++i) {
    if (tables[i].rows > 0) members.push_back({&tables[i], &names.at(i)});
  }
  if (members.empty() && !tables.empty()) members.push_back({tables.data(), &names.at(0)});
  return members;
}

// The fields of all the files, in the order first met. `obs_names` may be there unasked, in a file
// that has nothing else to count its cells by.
std::vector<std::string> all_fields(const std::vector<Member>& members) {
  std::vector<std::string> fields;
  for (const Member& member : members) {
    for (const NamedColumn& column : member.table->columns) {
      if (std::ranges::find(fields, column.name) == fields.end()) fields.push_back(column.name);
    }
  }
  const auto has_names = [](const Member& member) { return member.find("obs_names") != nullptr; };
  if (!std::ranges::all_of(members, has_names)) std::erase(fields, "obs_names");
  return fields;
}

// In an outer join, no single file can refuse the name of an obs column.
void require_obs_columns(const Table& table, const std::vector<std::string>& wanted) {
  const std::vector<std::string> fields = table.names();
  for (const std::string& given : wanted) {
    const std::string_view name = trim_slashes(given);
    const auto is_selected = [&](const std::string& field) { return is_within(field, name); };
    if (name.starts_with("obs/") && std::ranges::none_of(fields, is_selected)) {
      fail<KeyError>("no file has the field '{}'", given);
    }
  }
}

void align_fields(const std::vector<Member>& members, const OpenOptions& options,
                  std::vector<std::string>& warnings) {
  const auto is_like_first = [&](const Member& member) {
    return std::ranges::equal(member.table->columns, members[0].table->columns, {},
                              &NamedColumn::name, &NamedColumn::name);
  };
  if (std::ranges::all_of(members, is_like_first)) return;
  std::vector<std::vector<NamedColumn>> aligned(members.size());
  std::vector<std::string> left_out;
  for (const std::string& field : all_fields(members)) {
    const auto has = [&](const Member& member) { return member.find(field) != nullptr; };
    const Member& holder = *std::ranges::find_if(members, has);
    const auto lacking = std::ranges::find_if_not(members, has);
    const bool fill = options.cells.join_obs == ObsJoin::Outer && field.starts_with("obs/");
    if (lacking != members.end() && !fill) {
      if (!is_annotation(field)) {
        fail<ValueError>("{} has no field '{}', but {} has", *lacking->name, field, *holder.name);
      }
      left_out.push_back(fmt::format("{} (not in {})", printable(field), *lacking->name));
      continue;
    }
    for (size_t i = 0; i < members.size(); ++i) {
      ColumnPtr column = members[i].find(field);
      if (!column) {
        column = members[i].missing(field, holder.find(field)->field(), options);
      }
      aligned[i].push_back({field, std::move(column)});
    }
  }
  if (!left_out.empty()) {
    if (aligned[0].empty()) fail<ValueError>("the files share no field: {}", join(left_out));
    warnings.push_back(fmt::format(
        "left out the fields that only some files have: {}; name the fields that you need, or "
        "keep obs columns with join_obs=\"outer\"",
        join(left_out, ", ", 5)));
  }
  for (size_t i = 0; i < members.size(); ++i) members[i].table->columns = std::move(aligned[i]);
}

// New cells have yet to be given the labels that a model predicts.
void add_absent_labels(const std::vector<Member>& members, const OpenOptions& options) {
  const Schema& like = options.like.value();
  for (const std::string& field : options.fields.value()) {
    if (!field.starts_with("obs/") || !like.contains(field) || members[0].find(field)) continue;
    for (const Member& member : members) {
      member.add(field, member.missing(field, like[field], options));
    }
  }
}

void align_genes(const std::vector<Member>& members, const OpenOptions& all,
                 std::vector<std::string>& warnings) {
  const CellOptions& options = all.cells;
  const std::vector<std::string> fields = members[0].table->names();
  const std::vector<std::string> settled =
      take_genes_of_like(mapped(members, &Member::table), all, warnings);
  const auto* rule = std::get_if<GeneJoin>(&options.genes);
  const bool asked = !rule || *rule != GeneJoin::Same || options.gene_mask;
  std::set<Names> joined_lists;
  for (size_t place = 0; place < fields.size(); ++place) {
    const std::string& field = fields[place];
    if (field != "X" && field != "raw/X" && !field.starts_with("layers/")) continue;
    if (std::ranges::count(settled, field) > 0) continue;
    std::vector<ColumnPtr> matrices;
    matrices.reserve(members.size());
    for (const Member& member : members) matrices.push_back(member.table->columns[place].column);
    // Plain HDF5 files may have an `X` too.
    const auto is_named = [](const ColumnPtr& one) { return one->field().columns != nullptr; };
    if (!asked && std::ranges::none_of(matrices, is_named)) continue;

    // Layers share their genes with X, so they have nothing new to tell.
    const bool is_new = joined_lists.insert(matrices[0]->field().columns).second;
    std::vector<std::string> repeated;
    const std::vector<cells::Joined> joined =
        cells::join_genes(matrices, options, is_new ? warnings : repeated);
    for (size_t i = 0; i < members.size(); ++i) {
      members[i].table->columns[place].column = joined[i].matrix;
      if (options.gene_mask) cells::add_mask(*members[i].table, field, joined[i]);
    }
  }
}

// Where no matrix is selected, the genes are joined only when they are asked for.
std::function<ColumnPtr()> deferred_genes(const std::vector<Member>& members,
                                          const OpenOptions& given) {
  const auto all = mapped(members, [](const Member& member) { return member.table->genes; });
  if (!std::ranges::all_of(all, [](const auto& open) { return open != nullptr; })) return {};
  const Names like = given.like ? genes_of_like(*given.like, "X") : nullptr;
  const auto join_all = [all, like, options = given.cells] {
    std::vector<std::string> warnings;
    std::vector<ConcatPart> parts;
    const std::vector<ColumnPtr> matrices = mapped(all, [](const auto& open) { return open(); });
    const std::vector<cells::Joined> joined =
        like ? genes_like(matrices, *like, options.duplicate_genes, warnings)
             : cells::join_genes(matrices, options, warnings);
    parts.reserve(joined.size());
    for (const cells::Joined& one : joined) parts.push_back({one.matrix});
    for (const std::string& warning : warnings) warn(warning);
    Field field = parts[0].column->field();
    return concat_column(std::move(field), std::move(parts));
  };
  // Each view copies the function.
  return [shared = std::make_shared<const decltype(join_all)>(join_all)] { return (*shared)(); };
}

// Labs fill a column of one name with numbers here and text there. Unless it was asked for by name,
// that need not keep their cells apart. Returns why each such column was left out.
std::vector<std::string> drop_clashing_columns(const std::vector<Member>& members,
                                               const OpenOptions& options) {
  std::vector<std::string> reasons;
  // Other files have an `obs` too, which holds their main data.
  if (!members[0].table->row_names) return reasons;
  for (const std::string& field : members[0].table->names()) {
    const auto is_it = [&](const std::string& given) { return trim_slashes(given) == field; };
    const bool named = options.fields && std::ranges::any_of(*options.fields, is_it);
    if (named || !field.starts_with("obs/") || members[0].table->columns.size() == 1) continue;
    std::vector<Table> alone;
    alone.reserve(members.size());
    for (const Member& member : members) alone.push_back(Table::of({{field, member.find(field)}}));
    try {
      concat_tables(alone);
    } catch (const ValueError& error) {
      reasons.emplace_back(error.what());
      for (const Member& member : members) {
        std::erase_if(member.table->columns, [&](const auto& one) { return one.name == field; });
      }
    }
  }
  return reasons;
}

void add_source(const Member& member, const std::string& field) {
  const Array zero = Array::copy_of(std::vector<int64_t>{0}).reshaped({});
  const ColumnPtr codes = repeated_column(zero, member.table->rows, member.origin(field));
  member.add(field, categorical_column(codes, {*member.name}));
}

}  // namespace

Table unite_tables(std::vector<Table> tables, const std::vector<std::string>& names,
                   const OpenOptions& options) {
  const std::vector<Member> members = members_of(tables, names);
  if (members.empty()) return concat_tables(tables);
  std::vector<std::string> warnings;
  align_fields(members, options, warnings);
  if (options.like && options.cells.join_obs == ObsJoin::Outer) add_absent_labels(members, options);
  if (options.fields && options.cells.join_obs == ObsJoin::Outer) {
    require_obs_columns(*members[0].table, *options.fields);
  }
  align_genes(members, options, warnings);
  if (const auto& field = options.cells.source_field) {
    for (const Member& member : members) add_source(member, *field);
  }
  std::vector<std::string> left_out;
  for (const Member& member : members) {
    if (options.like) take_types_of_like(*member.table, options);
    for (std::string& why : std::exchange(member.table->left_out, {})) {
      left_out.push_back(std::move(why));
    }
  }
  for (const std::string& warning : warnings) warn(warning);
  Table joined;
  try {
    joined = concat_tables(tables);
  } catch (const ValueError&) {
    const std::vector<std::string> clashes = drop_clashing_columns(members, options);
    if (clashes.empty()) throw;
    left_out.insert(left_out.end(), clashes.begin(), clashes.end());
    joined = concat_tables(tables);
  }
  if (!left_out.empty()) {
    warn(fmt::format("left out {}. Name the fields that you need with fields=",
                     join(left_out, "; ", 3)));
  }
  if (options.like) require_codes_of_like(joined, *options.like);
  joined.genes = deferred_genes(members, options);
  return joined;
}

Dataset join_cells(const std::vector<Dataset>& datasets, const std::vector<std::string>& names,
                   const CellOptions& options) {
  if (names.size() != datasets.size()) {
    fail<ValueError>("expected a name for each of {} datasets, found {}", datasets.size(),
                     names.size());
  }
  std::vector<Table> tables;
  tables.reserve(datasets.size());
  for (const Dataset& dataset : datasets) tables.push_back(dataset.table());
  return Dataset(unite_tables(std::move(tables), names, {.cells = options}));
}

bool is_annotation(const std::string& field) {
  return field.starts_with("obs/") || field.starts_with("obsm/") || field.starts_with("layers/");
}

}  // namespace batchmill
