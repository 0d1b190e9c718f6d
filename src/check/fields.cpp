#include "check/fields.h"

#include <algorithm>
#include <unordered_set>

#include "check/images.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/concat.h"
#include "dataset/uneven_rows.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/gene_join.h"

namespace batchmill::checking {
namespace {

// Equal for files that surely go together. Equal lists of genes share their address.
std::string kind_of(const FileFields& file) {
  std::set<std::string> fields;
  for (const auto& [name, column] : file.columns) {
    const Field& field = column->field();
    fields.insert(fmt::format("{} {} {} {} {}\n", name, dtype_name(field.dtype),
                              shape_text(field.shape), kind_name(field.kind),
                              static_cast<const void*>(field.columns.get())));
  }
  return join({fields.begin(), fields.end()}, "", SIZE_MAX);
}

std::string overlap_text(const Field& own, const Field& usual, const std::string& usual_file) {
  const std::unordered_set<std::string_view> known(usual.columns->begin(), usual.columns->end());
  const int64_t shared = std::ranges::count_if(
      *own.columns, [&](const std::string& gene) { return known.contains(gene); });
  return fmt::format("{} of its {} genes are among the {} of {}", count_text(shared),
                     count_text(std::ssize(*own.columns)), count_text(std::ssize(*usual.columns)),
                     usual_file);
}

// The rules are those of the code that joins files, which is asked about each pair of fields.
void compare_field(const std::string& name, const ColumnPtr& own, const ColumnPtr& usual,
                   const std::string& usual_file, const CellOptions& options, Findings& findings) {
  const Field& field = own->field();
  const Field& other = usual->field();
  const bool genes_differ = field.columns && other.columns && *field.columns != *other.columns;
  const std::string overlap = genes_differ ? overlap_text(field, other, usual_file) : "";
  try {
    if (genes_differ) {
      std::vector<std::string> warnings;
      cells::join_genes({usual, own}, options, warnings);
      if (warnings.empty()) findings.note(name, overlap);
      for (const std::string& warning : warnings) findings.problem(name, warning);
    } else {
      concat_tables({Table::of({{name, usual}}), Table::of({{name, own}})});
    }
  } catch (const Error& error) {
    if (genes_differ) return findings.problem(name, fmt::format("{}; {}", overlap, error.what()));
    // Joining may read a column, whose damage has been reported.
    if (!dynamic_cast<const FormatError*>(&error)) findings.problem(name, error.what());
    return;
  }
  if (field.dtype != other.dtype && !field.categories && !other.categories) {
    findings.note(name, fmt::format("it is {}, but {} in {}; both are promoted to one type",
                                    dtype_name(field.dtype), dtype_name(other.dtype), usual_file));
  }
}

// The length that most of a file's fields have, and of several such the greatest.
int64_t usual_rows(const FileFields& file) {
  std::map<int64_t, int64_t> fields;
  for (const auto& [name, column] : file.columns) ++fields[column->rows()];
  const auto rank = [](const auto& entry) { return std::pair(entry.second, entry.first); };
  return std::ranges::max_element(fields, {}, rank)->first;
}

// Why two sound files may give a dataset rows of different shapes; empty if they may not.
std::string_view reason_for_shapes(const Column& own, int64_t own_rows, const Column& usual,
                                   int64_t usual_rows) {
  const Field& field = own.field();
  const Field& other = usual.field();
  if (field.kind != Kind::Dense || other.kind != Kind::Dense || field.shape == other.shape ||
      field.shape.size() != other.shape.size()) {
    return "";
  }
  // ALOHA's compress_len has a row for each camera, and a column for each step.
  if (own.rows() != own_rows || usual.rows() != usual_rows) {
    return "its first axis does not count the file's rows";
  }
  // Recorders such as ALOHA's pad each encoded frame to the longest of its episode.
  const bool padded =
      field.shape.size() == 1 && has_image_signature(own) && has_image_signature(usual);
  return padded ? "it holds encoded images, padded to each file's longest" : "";
}

void compare_file(const FileFields& own, const FileFields& usual, const CheckOptions& options,
                  Findings& findings) {
  const auto report_absent = [&](const std::string& name, std::string_view here,
                                 std::string_view there) {
    const std::string message = fmt::format("this file {}, but {} {}", here, usual.file, there);
    // Single-cell files are joined on the annotations that all of them have.
    const bool allowed =
        own.single_cell && usual.single_cell && (is_annotation(name) || name == "obs_names");
    allowed ? findings.note(name, message) : findings.problem(name, message);
  };
  std::map<std::string, ColumnPtr> left;
  for (const auto& [name, column] : own.columns) left.emplace(name, column);
  const std::pair rows(usual_rows(own), usual_rows(usual));
  for (const auto& [name, column] : usual.columns) {
    const auto found = left.extract(name);
    if (!found) {
      report_absent(name, "lacks the field", "has it");
      continue;
    }
    const ColumnPtr& mine = found.mapped();
    const Field& field = mine->field();
    const Field& other = column->field();
    const bool is_ragged = !own.single_cell && field.shape != other.shape &&
                           ragged_shape_of(std::vector{&field, &other});
    const std::string_view reason =
        own.is_table ? "" : reason_for_shapes(*mine, rows.first, *column, rows.second);
    const auto with_shapes = [&](std::string_view verdict) {
      return fmt::format("its rows are {}, but {} in {}; {}", shape_text(field.shape),
                         shape_text(other.shape), usual.file, verdict);
    };
    if (!reason.empty()) {
      findings.note(name, with_shapes(reason));
    } else if (is_ragged && own.is_table) {
      findings.note(name, with_shapes("together they are a ragged field"));
    } else if (is_ragged) {
      // It opens, but one odd file among many is more often a mistake than meant.
      findings.problem(
          name,
          with_shapes(
              "together they open as a ragged field. If that is meant, name the fields to check"));
    } else {
      compare_field(name, mine, column, usual.file, options.open.cells, findings);
    }
  }
  for (const auto& [name, column] : left) report_absent(name, "has the field", "lacks it");
}

}  // namespace

std::vector<NamedColumn> plain_columns(const std::vector<Node>& arrays) {
  std::vector<NamedColumn> columns;
  for (const Node& node : arrays) {
    const auto array = node.array();
    if (array->shape.empty() || array->shape[0] == 0) continue;
    for (const std::vector<std::string>& members : member_paths(array->type)) {
      if (!column_problem(*array, {members}).empty()) continue;
      columns.push_back({member_name(node.path(), members), column_of(node, {members})});
    }
  }
  return columns;
}

void check_cell_fields(const Input& input, const OpenOptions& options, Findings& findings) {
  const cells::Entries entries = input.format->cell_entries(input, options.cells);
  const auto opens = [&](const std::vector<std::string>& fields) {
    try {
      cells::select_entries(entries, {.fields = fields, .cells = options.cells}, input.name);
      return true;
    } catch (const KeyError&) {
      return false;  // It is the options that do not fit, which opening the file has shown.
    } catch (const Error& error) {
      findings.refusal(fields.back(), error);
      return false;
    }
  };
  // The names of the cells tell how many rows every other field must have.
  const bool counted = opens({"obs_names"});
  for (const std::string& field : cells::offered(entries)) {
    opens({counted ? "obs_names" : field, field});
  }
}

void compare_files(const std::vector<FileFields>& files, const CheckOptions& options,
                   CheckReport& report) {
  if (files.size() < 2) return;
  struct Tally {
    int64_t files = 0;
    int64_t first = 0;
  };
  std::map<std::string, Tally> tallies;
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    ++tallies.try_emplace(kind_of(files[i]), Tally{0, i}).first->second.files;
  }
  const auto rank = [](const auto& entry) {
    return std::pair(entry.second.files, -entry.second.first);
  };
  const FileFields& usual = files[std::ranges::max_element(tallies, {}, rank)->second.first];
  for (const FileFields& file : files) {
    check_interrupt();
    Findings findings(report, file.file, options.limit);
    if (&file != &usual) compare_file(file, usual, options, findings);
  }
}

}  // namespace batchmill::checking
