#include "formats/cells/entries.h"

#include <algorithm>

#include "core/text.h"
#include "dataset/genes.h"

namespace batchmill::cells {
namespace {

// Groups nest no deeper than this, unless links form a cycle.
constexpr int kMostLevels = 8;

// Adds the fields at or below `wanted`, and returns whether there is such a field or group.
bool collect(const Entries& entries, const std::string& prefix, std::string_view wanted,
             Table& table, int level = 0) {
  std::vector<NamedColumn>& out = table.columns;
  if (level > kMostLevels) fail<FormatError>("the groups at {} nest too deeply", prefix);
  bool found = false;
  for (const Entry& entry : entries) {
    const std::string name = prefix + entry.name;
    const bool selected = name == wanted || (entry.listed && is_within(name, wanted));
    if (!selected && !is_within(wanted, name)) continue;
    found |= selected;
    if (selected && std::ranges::find(out, name, &NamedColumn::name) != out.end()) continue;
    const bool may_leave_out = selected && name != wanted;
    Opened opened;
    try {
      opened = entry.open();
    } catch (const Error& error) {
      // It is a TypeError where the value is an object's and not a file's.
      const bool is_odd =
          dynamic_cast<const Unsupported*>(&error) || dynamic_cast<const TypeError*>(&error);
      if (!is_odd || !may_leave_out) throw;
      table.left_out.emplace_back(error.what());
    }
    if (selected && opened.column) {
      out.push_back({name, opened.column});
    } else {
      found |= collect(opened.parts, name + "/", wanted, table, level + 1);
    }
  }
  return found;
}

}  // namespace

std::vector<std::string> offered(const Entries& entries) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (entry.name == kGenes) continue;
    try {
      if (entry.is_field) names.push_back(entry.name);
      for (const Entry& part : entry.is_field ? Entries{} : entry.open().parts) {
        if (part.listed) names.push_back(entry.name + "/" + part.name);
      }
    } catch (const Error&) {
      names.push_back(entry.name);
    }
  }
  return names;
}

ColumnPtr supported_column(const Node& array, Selection selection) {
  if (!array.is_array()) fail<Unsupported>("{}: expected an array", array.origin());
  if (const std::string problem = column_problem(*array.array(), selection); !problem.empty()) {
    fail<Unsupported>("{}: {}", member_name(array.origin(), selection.members), problem);
  }
  return column_of(array, std::move(selection));
}

Entry field_entry(std::string name, std::function<ColumnPtr()> open) {
  return {std::move(name), [open = std::move(open)] { return Opened{open()}; }, true, true};
}

Entry genes_entry(std::function<ColumnPtr()> open) {
  Entry entry = field_entry(std::string(kGenes), std::move(open));
  entry.listed = false;
  return entry;
}

Entry group_entry(std::string name, std::function<Entries()> list) {
  return {std::move(name), [list = std::move(list)] { return Opened{nullptr, list()}; }};
}

Table select_entries(const Entries& entries, const OpenOptions& options, const std::string& file,
                     IfNone if_none) {
  Table collected;
  std::vector<NamedColumn>& columns = collected.columns;
  bool may_be_empty = !options.fields || if_none == IfNone::CellNames;
  for (const std::string& given : options.fields.value_or(std::vector<std::string>{"X", "obs"})) {
    const std::string_view wanted = trim_slashes(given);
    const bool found = collect(entries, "", wanted, collected);
    // Another file may have such a column.
    const bool optional = options.cells.join_obs == ObsJoin::Outer && is_within(wanted, "obs");
    may_be_empty |= optional;
    if (!found && options.fields && !optional) {
      fail<KeyError>("{}: {}", file, unknown_name("field", given, offered(entries)));
    }
  }
  if (columns.empty() && !may_be_empty) {
    if (!collected.left_out.empty()) throw FormatError(collected.left_out[0]);
    fail<KeyError>("{}: it has no fields in {}", file, join(options.fields.value()));
  }
  // Something has to tell the number of cells.
  if (columns.empty()) collect(entries, "", "obs_names", collected);
  if (const std::string lengths = unequal_lengths(columns); !lengths.empty()) {
    fail<FormatError>("{}: expected one row a cell in every field, but {}", file, lengths);
  }
  Table table = Table::of(std::move(columns));
  table.left_out = std::move(collected.left_out);
  if (const auto names = std::ranges::find(entries, "obs_names", &Entry::name);
      names != entries.end()) {
    table.row_names = [open = names->open, rows = table.rows]() -> ColumnPtr {
      try {
        ColumnPtr column = open().column;
        return column->rows() == rows && column->field().shape.empty() ? column : nullptr;
      } catch (const KeyError&) {
        return nullptr;  // Its `obs` has no index.
      }
    };
  }
  if (const auto genes = std::ranges::find(entries, kGenes, &Entry::name);
      genes != entries.end() && !main_matrix(table)) {
    table.genes = [open = genes->open] { return open().column; };
  }
  return table;
}

std::string choose(const Node& root, std::string_view option,
                   const std::optional<std::string>& wanted,
                   const std::vector<std::string>& choices) {
  if (!wanted && choices.size() == 1) return choices[0];
  if (!wanted) {
    fail<ValueError>("{}: choose one of its parts with {}=; it has {}", root.origin(), option,
                     choices.empty() ? "none" : join(choices));
  }
  if (std::ranges::find(choices, *wanted) == choices.end()) {
    fail<KeyError>("{}: {}", root.origin(), unknown_name(option, *wanted, choices));
  }
  return *wanted;
}

void refuse_option(const Node& root, std::string_view option,
                   const std::optional<std::string>& value) {
  if (!value) return;
  fail<ValueError>("{}: {}='{}' does not apply to this kind of file", root.origin(), option,
                   *value);
}

}  // namespace batchmill::cells
