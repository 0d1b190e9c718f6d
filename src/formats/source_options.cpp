#include "formats/source_options.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill {
namespace {

using List = std::vector<std::string>;

struct Rule {
  std::string from;
  std::string to;
};

// The name that `path`, which lies within `from`, has once that is called `to`.
std::string moved(std::string_view path, std::string_view from, std::string_view to) {
  return std::string(
      trim_slashes(fmt::format("{}/{}", to, trim_slashes(path.substr(from.size())))));
}

std::vector<Rule> rules_of(const SourceOptions& own, const std::string& file) {
  std::vector<Rule> rules;
  for (const auto& [from, to] : own.rename) {
    const Rule& rule =
        rules.emplace_back(Rule{std::string(trim_slashes(from)), std::string(trim_slashes(to))});
    if (rule.from.empty() || rule.to.empty())
      fail<ValueError>("{}: a name in rename is empty", file);
  }
  // Of a rule for a group and one for a field in it, the second counts.
  std::ranges::stable_sort(rules, std::greater{},
                           [](const Rule& rule) { return rule.from.size(); });
  return rules;
}

// Unset for a field that gives way to a renamed one.
std::optional<std::string> new_name(const std::string& name, const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) {
    if (is_within(name, rule.from)) return moved(name, rule.from, rule.to);
  }
  const auto replaces = [&](const Rule& rule) { return is_within(name, rule.to); };
  return std::ranges::any_of(rules, replaces) ? std::nullopt : std::optional(name);
}

// What the file calls the fields that are to become `wanted`.
List stored_names(const List& wanted, const std::vector<Rule>& rules) {
  List stored;
  for (const std::string& given : wanted) {
    const std::string name(trim_slashes(given));
    const auto is_target = [&](const Rule& rule) { return is_within(name, rule.to); };
    if (std::ranges::none_of(rules, is_target)) stored.push_back(given);
    for (const Rule& rule : rules) {
      if (is_target(rule)) {
        stored.push_back(moved(name, rule.to, rule.from));
      } else if (is_within(rule.to, name)) {
        stored.push_back(rule.from);
      }
    }
  }
  return stored;
}

// A field that is renamed is meant to be read, whether or not the format would by default.
void add_renamed(Table& table, const std::vector<Rule>& rules, OpenOptions options,
                 const std::function<Table(const OpenOptions&)>& open) {
  const NameIndex index(table.names());
  List& absent = options.fields.emplace();
  for (const Rule& rule : rules) {
    if (index.find(rule.from).empty()) absent.push_back(rule.from);
  }
  if (absent.empty() || table.columns.empty()) return;
  for (NamedColumn& one : open(options).columns) {
    if (index.find(one.name).empty()) table.columns.push_back(std::move(one));
  }
}

}  // namespace

Table open_with(const SourceOptions& own, const OpenOptions& shared, const std::string& file,
                const std::function<Table(const OpenOptions&)>& open) {
  OpenOptions options = shared;
  if (own.gene_column) options.cells.gene_column = own.gene_column;
  if (own.modality) options.cells.modality = own.modality;
  if (own.genome) options.cells.genome = own.genome;
  const std::vector<Rule> rules = rules_of(own, file);
  if (shared.fields) options.fields = stored_names(*shared.fields, rules);
  Table table = open(options);
  if (rules.empty()) return table;
  if (!shared.fields) add_renamed(table, rules, options, open);

  std::vector<NamedColumn> columns;
  for (const auto& [stored, column] : table.columns) {
    const std::optional<std::string> name = new_name(stored, rules);
    if (!name) continue;
    const auto selects = [&](const std::string& one) {
      return is_within(*name, trim_slashes(one));
    };
    if (*name != stored && shared.fields && std::ranges::none_of(*shared.fields, selects)) continue;
    columns.push_back({*name, column});
  }
  if (columns.empty() && !table.columns.empty()) {
    fail<KeyError>("{}: rename leaves it none of the fields asked for", file);
  }
  try {
    table.columns = Table::of(std::move(columns)).columns;
  } catch (const ValueError& error) {
    fail<ValueError>("{}: after rename, {}", file, error.what());
  }
  return table;
}

}  // namespace batchmill
