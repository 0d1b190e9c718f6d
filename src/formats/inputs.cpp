#include "formats/inputs.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "containers/hdf5/object.h"
#include "core/executor.h"
#include "core/held_messages.h"
#include "core/host.h"
#include "core/text.h"
#include "formats/arrays/array_formats.h"
#include "formats/cells/matrix_market.h"
#include "formats/deferred/file_opener.h"
#include "formats/files/file_formats.h"
#include "formats/files/names.h"
#include "formats/group_source.h"
#include "formats/stores.h"
#include "io/archives/unpack.h"
#include "io/passed_over.h"
#include "io/patterns.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

constexpr int kRemoteOpeners = 32;
// How far a tar that was only met in a folder is searched for its first HDF5 file.
constexpr int64_t kMostSearchedBytes = 64 * kMiB;

void attempt(Input& input, OnError on_error, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (on_error == OnError::Throw) throw;
    input.error = error.what();
  }
}

void open_hdf5(Input& input, const OpenOptions& options) {
  const auto group = std::dynamic_pointer_cast<const GroupSource>(input.source);
  if (group) input.source = group->file();
  input.format = group ? nullptr : deferred::remembered_format(input, options);
  input.root = (input.format ? hdf5::known_root : hdf5::open_root)(input.source,
                                                                   options.allow_outside_links);
  if (group) {
    input.root = hdf5::as_root((*input.root)[group->path()]);
    input.name = input.root->origin();
  }
  if (hdf5::writer_of(*input.source) != hdf5::Writer::UnfinishedInOldFormat) return;
  input.doubt =
      "its write flag is set: a program is still writing it, or died before closing it, and what "
      "it had not written reads as zeros. If you know that it is whole, open it with "
      "h5py.File(path, \"r+\") and close it, which clears the flag";
}

// Whether an archive is searched for images and WebDataset's samples, which takes a pass over it.
enum class Samples : std::uint8_t { Ignored, Sought };

// Reads its head, opens it as a container if it is one, and picks its format.
void identify(Input& input, const OpenOptions& options, Samples samples = Samples::Ignored) {
  input.format = nullptr;
  if (const SourcePtr& file = input.source) {
    input.head.resize(std::min<int64_t>(file->size(), 512));
    if (!input.head.empty()) file->read(0, std::as_writable_bytes(std::span(input.head)));
    // A tar's first header would pass for the user block of its first member.
    if (!is_tar(input.head) && hdf5::has_signature(*file)) open_hdf5(input, options);
  }
  if (!input.root) open_store(input);
  if (!input.root) open_arrays(input, options);
  if (samples == Samples::Sought && !input.root && !input.numpy && !input.holds_tokens) {
    files::recognize_archive(input);
  }
  if (!input.format) input.format = format_of(input);
}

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
  const int local_threads = are_paths ? usable_threads() : 1;
  for_each_on_threads(0, archives.size(), remote ? kRemoteOpeners : local_threads,
                      identify_archive);
}

// Settles the archives of samples among the files of one folder.
void settle_samples(std::vector<Input>& inputs,
                    const std::function<bool(const Input&)>& holds_data) {
  const auto has_samples = [](const Input& file) { return file.collection && file.incidental; };
  if (std::ranges::none_of(inputs, has_samples)) return;
  const bool others = std::ranges::any_of(inputs, [&](const Input& file) {
    return !file.collection && !file.error && (file.format || holds_data(file));
  });
  if (others) {
    std::erase_if(inputs, has_samples);
    return;
  }
  // A shard whose first bytes are damaged must not pass for a stray file.
  std::set<std::string> extensions;
  for (const Input& file : inputs) {
    if (file.collection && file.collection->is_shard)
      extensions.insert(files::last_extension(file.name));
  }
  for (Input& file : inputs) {
    if (file.format || !files::is_archive_name(file.name)) continue;
    if (extensions.contains(files::last_extension(file.name)) ||
        files::is_numbered_shard(file.name)) {
      file.incidental = false;
    }
  }
}

// For a file beside images: whether opening the folder would read it.
bool is_other_data(const SourcePtr& file, const OpenOptions& options) {
  Input input{.name = file->name(), .source = file, .remote = file->remote(), .incidental = true};
  identify(input, options);
  if (input.format) return true;
  HeldMessages told_later;
  bool any = false;
  told_later.collect([&] { any = !unpack_inputs(input, options, OnError::Keep).empty(); });
  return any;
}

// Makes a folder that is Cell Ranger's stand for its matrix.
void take_matrix(Input& input, const OpenOptions& options) {
  input.source = cells::matrix_in(*input.folder);
  if (!input.source) return;
  input.name = input.source->name();
  input.folder = nullptr;
  identify(input, options);
}

// `named` stands for one source. It gives itself if it is a file or a whole folder, or has failed.
std::vector<Input> expand(Input named, const Source& source, const OpenOptions& options,
                          OnError on_error) {
  const auto take_whole = [&](const FolderPtr& folder) {
    named.folder = folder;
    identify(named, options);
    if (named.is_store) named.name = named.root->origin();
    // Any other folder is listed, since it may hold more.
    const bool cannot_list = named.location.starts_with("http") && named.remote;
    if (!named.format && cannot_list && named.location.ends_with('/')) take_matrix(named, options);
    return named.format != nullptr;
  };
  const auto take_images = [&](const std::vector<Folder::Entry>& entries) {
    files::recognize_folder(named, entries,
                            [&](const SourcePtr& file) { return is_other_data(file, options); });
    return named.format != nullptr;
  };
  FoundFiles found;
  if (const auto* pattern = std::get_if<std::string>(&source)) {
    attempt(named, on_error, [&] {
      try {
        found = find_files(*pattern, {take_whole, take_images}, {options.requester_pays});
      } catch (const FileNotFoundError&) {
        const SourcePtr file = file_of_prefix(*pattern, {options.requester_pays});
        if (!file) throw;
        found.files = {file};
      }
    });
  }
  if (found.files.empty() && found.folders.empty()) return {named};
  std::vector<Input> files;
  files.reserve(found.files.size());
  for (const SourcePtr& file : found.files) {
    files.push_back({.name = file->name(),
                     .source = file,
                     .remote = named.remote,
                     .source_number = named.source_number,
                     .location = named.location,
                     .incidental = found.incidental});
  }
  for (const FolderPtr& folder : found.folders) {
    files.push_back({.name = folder->name().substr(0, folder->name().size() - 1),
                     .folder = folder,
                     .remote = named.remote,
                     .source_number = named.source_number,
                     .location = named.location,
                     .incidental = found.incidental});
  }
  return files;
}

// The same, where a location may have braces. As with wildcards, a name that exists is no pattern.
std::vector<Input> expand_all(const Input& named, const Source& source, const OpenOptions& options,
                              OnError on_error) {
  const auto* pattern = std::get_if<std::string>(&source);
  std::error_code ignored;
  const std::vector<std::string> locations =
      pattern && pattern->find('{') != pattern->npos && !std::filesystem::exists(*pattern, ignored)
          ? expand_braces(*pattern)
          : std::vector<std::string>{};
  if (locations.empty() || locations[0] == *pattern)
    return expand(named, source, options, on_error);
  std::vector<std::vector<Input>> found(locations.size());
  for_each_file(0, locations.size(), named.remote, [&](size_t i) {
    Input one = named;
    one.name = one.location = public_name(locations[i]);
    found[i] = expand(std::move(one), locations[i], options, on_error);
  });
  std::vector<Input> inputs;
  for (auto& own : found) std::ranges::move(own, std::back_inserter(inputs));
  return inputs;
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

// Settles the folders and stores among one source's inputs, once its files are identified.
std::vector<Input> with_stores(std::vector<Input> inputs, const OpenOptions& options,
                               OnError on_error) {
  Input nothing{.name = inputs[0].location, .source_number = inputs[0].source_number};
  const auto holds_data = [&](const Input& file) {
    if (file.error || (file.root && !file.numpy)) return true;
    return file.format ? file.format->takes("split")
                       : !unpack_inputs(file, options, on_error).empty();
  };
  settle_samples(inputs, holds_data);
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

}  // namespace

void for_each_on_threads(size_t begin, size_t end, int threads,
                         const std::function<void(size_t)>& work) {
  std::vector<HeldMessages> messages(end - std::min(begin, end));
  parallel_for(std::ssize(messages), threads, [&](int64_t i) {
    threads > 1 ? messages[i].collect([&] { work(begin + i); }) : work(begin + i);
  });
  for (const HeldMessages& held : messages) held.pass_on();
}

void for_each_file(size_t begin, size_t end, bool remote, const std::function<void(size_t)>& work) {
  for_each_on_threads(begin, end, remote ? kRemoteOpeners : 1, work);
}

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
  for_each_file(0, sources.size(), all.remote,
                [&](size_t i) { found[i] = expand_all(named[i], sources[i], options, on_error); });
  identify_files(found, all.remote, options, on_error);
  for (auto& own : found) {
    std::ranges::move(with_stores(std::move(own), options, on_error),
                      std::back_inserter(all.files));
  }
  if (std::ranges::none_of(all.files, [](const Input& file) { return file.error.has_value(); }))
    attempt(all, on_error, [&] { identify(all, options); });
  return all.format || all.error ? std::vector{all} : std::move(all.files);
}

std::vector<Input> unpack_inputs(const Input& input, const OpenOptions& options, OnError on_error) {
  if (!is_gzip(input.head) && !is_zip(input.head) && !is_tar(input.head)) return {};
  const int64_t searched = input.incidental ? kMostSearchedBytes : INT64_MAX;
  const FolderPtr folder =
      naming([&] { return input.name; },
             [&] { return unpack_on_disk(*input.source, hdf5::has_signature, searched); });
  std::vector<Input> members;
  for (const SourcePtr& file : folder->open_all("", Folder::Depth::AllLevels)) {
    Input& member = members.emplace_back(
        Input{.name = file->name(), .source = file, .source_number = input.source_number});
    attempt(member, on_error, [&] { identify(member, options); });
  }
  return members;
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
  std::vector<std::string> doubted;
  std::string reason;
  for (const Input& input : inputs) {
    if (input.doubt.empty()) continue;
    doubted.push_back(input.name);
    reason = input.doubt;
  }
  if (!doubted.empty()) warn(fmt::format("{}: {}", join(doubted, ", ", 5), reason));
  return inputs;
}

}  // namespace batchmill
