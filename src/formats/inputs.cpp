#include "formats/inputs.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "formats/arrays/array_formats.h"
#include "formats/cells/matrix_market.h"
#include "formats/expand.h"
#include "formats/file_threads.h"
#include "formats/files/file_formats.h"
#include "formats/files/names.h"
#include "formats/stores.h"
#include "io/archives/unpack.h"
#include "io/passed_over.h"
#include "io/patterns.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

// An archive that was only met in a folder gives its samples if the folder has no other data.
void identify_files(std::vector<std::vector<Input>>& found, bool remote, const OpenOptions& options,
                    OnError on_error) {
  std::vector<Input*> plain;
  std::vector<Input*> archives;
  for (auto& own : found) {
    for (Input& input : own) {
      if (input.source) (files::is_archive_name(input.name) ? archives : plain).push_back(&input);
    }
  }
  const auto identify_file = [&](Input& file, bool sought) {
    attempt(file, on_error,
            [&] { identify(file, options, sought ? Samples::Sought : Samples::Ignored); });
  };
  for_each_file(0, plain.size(), remote,
                [&](size_t i) { identify_file(*plain[i], !plain[i]->incidental); });
  std::set<size_t> with_data;
  for (const auto& own : found) {
    for (const Input& input : own) {
      if (input.format || input.folder || files::belongs_to_other_format(input.name)) {
        with_data.insert(input.source_number);
      }
    }
  }
  std::set<std::string> names;
  for (const Input* archive : archives) names.insert(archive->name);
  const auto identify_archive = [&](size_t i) {
    Input& file = *archives[i];
    const bool lies_unpacked =
        file.name.ends_with(".gz") && names.contains(file.name.substr(0, file.name.size() - 3));
    identify_file(file,
                  !file.incidental || !(lies_unpacked || with_data.contains(file.source_number)));
  };
  const bool are_paths = std::ranges::none_of(archives, &std::string::empty, &Input::location);
  for_each_file(0, archives.size(), remote, identify_archive, are_paths ? usable_threads() : 1);
}

// A pattern that matches Cell Ranger's folders most likely means all of its matches.
void warn_of_folders_without_matrix(const std::vector<Input>& inputs) {
  if (std::ranges::none_of(inputs, cells::is_matrix_market)) return;
  std::vector<std::string> skipped;
  for (const Input& input : inputs) {
    if (is_unidentified_folder(input)) skipped.push_back(input.name);
  }
  if (skipped.empty()) return;
  warn(fmt::format("skipped {}: no matrix.mtx or matrix.mtx.gz is there", join(skipped, ", ", 5)));
}

// Decides which of one source's files, folders and stores are read, once its files are identified.
std::vector<Input> settle(std::vector<Input> inputs, const OpenOptions& options, OnError on_error) {
  Input nothing{.name = inputs[0].location, .source_number = inputs[0].source_number};
  const auto holds_data = [&](const Input& file) {
    if (file.error || (file.root && !file.numpy)) return true;
    return file.format ? file.format->takes("split")
                       : !unpack_inputs(file, options, on_error).empty();
  };
  files::settle_samples(inputs, holds_data);
  settle_precedence(inputs, holds_data);
  pass_over_stores(inputs, holds_data);
  if (std::ranges::any_of(inputs, is_unidentified_folder)) {
    for_each_file(0, inputs.size(), inputs[0].remote, [&](size_t i) {
      Input& input = inputs[i];
      if (!is_unidentified_folder(input)) return;
      attempt(input, on_error, [&] {
        identify(input, options);
        if (!input.format && !input.incidental) take_matrix(input, options);
        if (input.format || !input.name.ends_with(".zarr")) return;
        fail<FormatError>("{}: it has no zarr.json, .zgroup or .zarray", input.name);
      });
    });
    warn_of_folders_without_matrix(inputs);
    std::erase_if(inputs, is_unidentified_folder);
    std::ranges::stable_sort(inputs, natural_less, &Input::name);
  }
  std::vector<Input> settled;
  for (Input& input : inputs) {
    std::vector<Input> parts;
    attempt(input, on_error, [&] { parts = collection_parts(input); });
    if (parts.empty()) settled.push_back(std::move(input));
    std::ranges::move(parts, std::back_inserter(settled));
  }
  if (!settled.empty()) return settled;
  attempt(nothing, on_error, [&] {
    fail<FileNotFoundError>(
        "{}: no file matches this pattern, only folders; {} matches the files in them",
        nothing.name, location_in(nothing.name, "*"));
  });
  return {nothing};
}

// Adds those of one source's files that hold data.
void add_usable(std::span<Input> files, const OpenOptions& options, std::vector<Input>& out) {
  // A folder often holds an archive beside what came out of it, and no row may come twice.
  std::map<std::string, SourcePtr> plain;
  for (const Input& file : files) {
    if (file.format && file.incidental && file.source)
      plain.emplace(base_name(*file.source), file.source);
  }
  for (const Input& file : files) {
    if (is_tar(file.head) && file.incidental) plain.emplace(base_name(*file.source), file.source);
  }
  std::vector<std::string> strangers;
  for (Input& file : files) {
    const std::string name = file.source ? base_name(*file.source) : "";
    // A shard with no bytes deserves a warning, unlike a marker such as _SUCCESS.
    const bool is_shard =
        !file.incidental || name.find(".h5") != name.npos || name.ends_with(".hdf5");
    if (file.format || (file.head.empty() && is_shard)) {
      out.push_back(std::move(file));
      continue;
    }
    if (name.ends_with(".gz") && plain.contains(name.substr(0, name.size() - 3))) {
      notice(file.name + " is skipped, as it lies unpacked in the same folder");
      continue;
    }
    const std::vector<Input> members = unpack_inputs(file, options, OnError::Throw);
    if (members.empty() && !file.incidental) refuse_format(file);
    if (members.empty() && is_named_as_hdf5(name) &&
        !plain.contains(name.substr(0, name.rfind('.')))) {
      strangers.push_back(file.name);
    }
    for (const Input& member : members) {
      const auto twin = plain.find(base_name(*member.source));
      if (twin != plain.end() && is_copy_of(*member.source, *twin->second)) {
        notice(member.name + " is skipped, as it lies unpacked in the same folder");
      } else {
        out.push_back(member);
      }
    }
  }
  if (strangers.empty()) return;
  warn(fmt::format(
      "skipped {}: named as HDF5, but of no known format. Unpack what is compressed, and replace "
      "or remove what is damaged",
      join(strangers, ", ", 5)));
}

void warn_of_doubted(const std::vector<Input>& inputs) {
  std::map<std::string_view, std::vector<std::string>> names_by_doubt;
  for (const Input& input : inputs) {
    if (!input.doubt.empty()) names_by_doubt[input.doubt].push_back(input.name);
  }
  for (const auto& [doubt, names] : names_by_doubt) {
    warn(fmt::format("{}: {}", join(names, ", ", 5), doubt));
  }
}

}  // namespace

std::vector<Input> identify_inputs(const std::vector<Source>& sources, const OpenOptions& options,
                                   OnError on_error) {
  if (sources.empty()) fail<ValueError>("expected at least one file to open");
  std::vector<Input> named(sources.size());
  std::vector<std::string> names;
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto* pattern = std::get_if<std::string>(&sources[i]);
    const SourcePtr file = pattern ? nullptr : std::get<SourcePtr>(sources[i]);
    if (!pattern && !file) fail<ValueError>("a source is a null pointer");
    const std::string& name = names.emplace_back(file ? file->name() : public_name(*pattern));
    named[i] = {.name = name,
                .source = file,
                .remote = file ? file->remote() : !scheme_of(name).empty(),
                .source_number = i,
                .location = file ? "" : name};
  }
  Input all{.name = join(names, ", ", 2), .remote = std::ranges::any_of(named, &Input::remote)};
  std::vector<std::vector<Input>> found(sources.size());
  for_each_file(0, sources.size(), all.remote, [&](size_t i) {
    found[i] = expand_source(named[i], sources[i], options, on_error);
  });
  identify_files(found, all.remote, options, on_error);
  for (auto& own : found) {
    std::ranges::move(settle(std::move(own), options, on_error), std::back_inserter(all.files));
  }
  if (std::ranges::none_of(all.files, [](const Input& file) { return file.error.has_value(); }))
    attempt(all, on_error, [&] { identify(all, options); });
  return all.format || all.error ? std::vector{all} : std::move(all.files);
}

std::vector<Input> find_inputs(const std::vector<Source>& sources, const OpenOptions& options) {
  std::vector<Input> found = identify_inputs(sources, options, OnError::Throw);
  std::vector<Input> inputs;
  for (auto next = found.begin(); next != found.end();) {
    const auto own =
        std::ranges::equal_range(next, found.end(), next->source_number, {}, &Input::source_number);
    const size_t before = inputs.size();
    add_usable(own, options, inputs);
    if (inputs.size() == before)
      fail<FileNotFoundError>("{}: no file there is of a known format", next->location);
    next = own.end();
  }
  warn_of_doubted(inputs);
  return inputs;
}

}  // namespace batchmill
