#include "batchmill/check.h"

#include <algorithm>
#include <filesystem>

#include "check/fields.h"
#include "check/file_scan.h"
#include "check/images.h"
#include "check/table_scan.h"
#include "core/host.h"
#include "core/mapped.h"
#include "core/progress.h"
#include "core/text.h"
#include "formats/inputs.h"
#include "formats/tables/groups.h"
#include "io/patterns.h"

namespace batchmill::checking {
namespace {

// Most of a remote read is waiting.
constexpr int kRemoteThreads = 16;

std::string extension_of(const std::string& name) {
  return std::filesystem::path(name).extension();
}

// Whether a dataset at `path` holds any of the fields selected. `paths` are the arrays that those
// read if they opened, for formats whose fields have names of their own. `groups` are the paths of
// a list of groups.
std::function<bool(const std::string&)> selection_of(const OpenOptions& options,
                                                     const std::vector<std::string>& paths,
                                                     const std::vector<std::string>& groups) {
  if (!options.fields && !options.group && !options.groups)
    return [](const std::string&) { return true; };
  std::vector<std::string> names = options.fields.value_or(std::vector<std::string>{""});
  for (const auto& [name, parts] : options.ragged)
    names.insert(names.end(), {parts.values, parts.bounds});
  const std::string group(trim_slashes(options.group.value_or("")));
  const auto listed = std::make_shared<const std::set<std::string>>(groups.begin(), groups.end());
  return [=](const std::string& path) {
    const auto touches = [](std::string_view own, const std::vector<std::string>& wanted) {
      return std::ranges::any_of(wanted, [&](const std::string& given) {
        const std::string_view name = trim_slashes(given);
        return name.empty() || own.empty() || is_within(own, name) || is_within(name, own);
      });
    };
    if (group.empty() && (listed->empty() || listed->contains(""))) {
      return touches(path, names) || touches(path, paths);
    }
    for (size_t end = 1; end <= path.size(); ++end) {
      if (end < path.size() && path[end] != '/') continue;
      const std::string head = path.substr(0, end);
      if (head != group && !listed->contains(head) && !matches_group(group, head)) continue;
      return touches(trim_slashes(std::string_view(path).substr(end)), names);
    }
    return false;
  };
}

int64_t bytes_in(const Input& input) {
  int64_t bytes = input.source ? input.source->size() : 0;
  for (const Input& file : input.files) bytes += bytes_in(file);
  return bytes;
}

class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options) {}

  CheckReport run(const std::vector<Source>& sources) && {
    const std::vector<Input> inputs = identify_inputs(sources, options_.open, OnError::Keep);
    int64_t total = 0;
    for (const Input& input : inputs) total += bytes_in(input);
    if (options_.progress) progress_.emplace("check", ceil_div(total, kMiB), "MiB");
    for (const Input& input : inputs) check_input(input, bytes_in(input));
    show_progress(total);
    progress_.reset();
    report_strangers();
    compare_files(fields_, options_, report_);
    sort(report_.problems);
    sort(report_.notes);
    return std::move(report_);
  }

 private:
  int decoders() const { return options_.threads.value_or(usable_threads()); }

  Findings begin_file(const std::string& name) {
    report_.files.push_back({name});
    return {report_, name, options_.limit};
  }

  void show_progress(int64_t bytes) {
    if (!progress_) return;
    const int64_t done = ceil_div(bytes, kMiB);
    progress_->update(done, done - std::exchange(shown_mib_, done));
  }

  // `weight` is the part of the progress bar that it stands for, in bytes.
  void check_input(const Input& input, int64_t weight) {
    check_interrupt();
    Findings findings = begin_file(input.name);
    CheckedFile& file = report_.files.back();
    if (!input.doubt.empty()) findings.note("", input.doubt);
    std::vector<Input> members;
    try {
      if (input.error) {
        findings.problem("", *input.error);
      } else if (!input.format) {
        members = unpack_inputs(input, options_.open, OnError::Keep);
        if (members.empty() && !input.incidental) refuse_format(input);
        if (members.empty()) strangers_.push_back(file.name);
        report_.files.pop_back();
      } else if (file.format = input.format->name; input.root) {
        check_container(input, weight, file, findings);
      } else if (input.format->takes("split")) {
        scan_splits(input, options_.open, decoders(), file, findings);
      } else {
        check_table(input, file, findings);
      }
    } catch (const FormatError& error) {
      findings.refusal("", error);
    } catch (const Error& error) {
      findings.problem("", error.what());
    }
    const int64_t end = bytes_done_ + weight;
    for (const Input& member : members) check_input(member, weight / std::ssize(members));
    show_progress(bytes_done_ = end);
  }

  // For a file that is one table, and no container.
  void check_table(const Input& input, CheckedFile& file, Findings& findings) {
    const Table table = open_inputs({input}, options_.open).table();
    scan_table(table, decoders(), file, findings);
    if (table.rows == 0) return findings.note("", "it has no rows");
    fields_.push_back({file.name, input.format->cell_entries != nullptr, table.columns});
  }

  void check_container(const Input& input, int64_t weight, CheckedFile& file, Findings& findings) {
    const OpenOptions& how = options_.open;
    const bool selected = how.fields || how.group || how.groups;
    FileFields fields{file.name, input.format->cell_entries != nullptr};
    // A plain file need not be one table, unless the options say that it is.
    const auto is_given = [&](const Option& option) { return option.is_given(how); };
    const bool is_table =
        fields.single_cell || selected || std::ranges::any_of(table_format().options, is_given);
    std::exception_ptr refusal;
    std::string choice;
    std::vector<std::string> groups;
    try {
      if (how.groups) groups = mapped(selected_groups(*input.root, how), &Node::path);
      if (is_table) fields.columns = open_inputs({input}, how).table().columns;
    } catch (const Error& error) {
      refusal = std::current_exception();
      if (is_a<ValueError>(refusal) && how.cells == CellOptions{}) choice = error.what();
    }

    const auto arrays =
        list_arrays(*input.root, selection_of(how, input.root->arrays_in_use(), groups), findings);
    const int threads = input.remote ? kRemoteThreads : usable_threads();
    const auto on_progress = [&](double part) {
      show_progress(bytes_done_ + static_cast<int64_t>(part * static_cast<double>(weight)));
    };
    file.arrays = std::ssize(arrays);
    file.bytes_decoded = scan_arrays(
        *input.root, arrays, {fields.single_cell, options_.threads.value_or(threads), on_progress},
        findings);

    if (fields.single_cell && !selected) {
      // A file of several modalities or genomes is sound, though it opens only as one of them.
      if (!choice.empty()) return findings.note("", choice + "; its fields are not compared");
      check_cell_fields(input, how, findings);
    }
    if (refusal) std::rethrow_exception(refusal);
    fields.is_table = is_table;
    if (!is_table) fields.columns = plain_columns(arrays);
    check_images(fields.columns, decoders(), findings);
    if (!is_table && fields.columns.size() > 1) {
      const std::string lengths = unequal_lengths(fields.columns);
      if (!lengths.empty()) findings.note("", "the fields differ in length: " + lengths);
    }
    const auto has_rows = [](const NamedColumn& named) { return named.column->rows() > 0; };
    if (std::ranges::any_of(fields.columns, has_rows)) return fields_.push_back(std::move(fields));
    findings.note("", "it has no rows");
  }

  // Opening a folder skips these in silence, which loses rows if one is a damaged data file.
  void report_strangers() {
    std::set<std::string> extensions{".h5", ".hdf5", ".h5ad", ".h5mu", ".loom"};
    for (const CheckedFile& file : report_.files) extensions.insert(extension_of(file.name));
    const bool alone = report_.files.empty();
    for (const std::string& name : strangers_) {
      const std::string_view message = "it is of no known format, so opening the folder skips it";
      const std::string extension = extension_of(name);
      if (alone || (!extension.empty() && extensions.contains(extension))) {
        begin_file(name).problem("", message);
      } else {
        Findings(report_, name, options_.limit).note("", message);
      }
    }
  }

  void sort(std::vector<Finding>& findings) const {
    std::map<std::string_view, size_t> places;
    for (const CheckedFile& file : report_.files) places.emplace(file.name, places.size());
    std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
      const auto place = places.find(finding.file);
      return std::tuple(place == places.end() ? places.size() : place->second,
                        std::string_view(finding.field), finding.row);
    });
  }

  const CheckOptions& options_;
  CheckReport report_;
  std::vector<FileFields> fields_;
  // Files in a folder that are of no known format.
  std::vector<std::string> strangers_;
  std::optional<Progress> progress_;
  int64_t bytes_done_ = 0;
  int64_t shown_mib_ = 0;
};

}  // namespace
}  // namespace batchmill::checking

namespace batchmill {

CheckReport check(const std::vector<Source>& sources, const CheckOptions& options) {
  if (sources.empty()) fail<ValueError>("expected at least one file to check");
  if (options.open.fields && options.open.fields->empty()) {
    fail<ValueError>("expected at least one field");
  }
  if (options.limit < 1)
    fail<ValueError>("expected a limit of at least 1, found {}", options.limit);
  if (options.threads.value_or(1) < 1) {
    fail<ValueError>("expected at least 1 thread, found {}", *options.threads);
  }
  return checking::Checker(options).run(sources);
}

}  // namespace batchmill
