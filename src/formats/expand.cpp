#include "formats/expand.h"

#include <algorithm>
#include <filesystem>

#include "core/held_messages.h"
#include "formats/arrays/array_formats.h"
#include "formats/file_threads.h"
#include "formats/files/file_formats.h"
#include "io/patterns.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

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

std::vector<Input> expand_wildcards(Input named, const Source& source, const OpenOptions& options,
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
  const Input match{.remote = named.remote,
                    .source_number = named.source_number,
                    .location = named.location,
                    .incidental = found.incidental};
  std::vector<Input> inputs;
  inputs.reserve(found.files.size() + found.folders.size());
  for (const SourcePtr& file : found.files) {
    Input& input = inputs.emplace_back(match);
    input.name = file->name();
    input.source = file;
  }
  for (const FolderPtr& folder : found.folders) {
    Input& input = inputs.emplace_back(match);
    input.name = folder->name().substr(0, folder->name().size() - 1);
    input.folder = folder;
  }
  return inputs;
}

}  // namespace

std::vector<Input> expand_source(const Input& named, const Source& source,
                                 const OpenOptions& options, OnError on_error) {
  const auto* pattern = std::get_if<std::string>(&source);
  std::error_code ignored;
  // As with wildcards, a name that exists is no pattern.
  const std::vector<std::string> locations =
      pattern && pattern->find('{') != pattern->npos && !std::filesystem::exists(*pattern, ignored)
          ? expand_braces(*pattern)
          : std::vector<std::string>{};
  if (locations.empty() || locations[0] == *pattern)
    return expand_wildcards(named, source, options, on_error);
  std::vector<std::vector<Input>> found(locations.size());
  for_each_file(0, locations.size(), named.remote, [&](size_t i) {
    Input one = named;
    one.name = one.location = public_name(locations[i]);
    found[i] = expand_wildcards(std::move(one), locations[i], options, on_error);
  });
  std::vector<Input> inputs;
  for (auto& own : found) std::ranges::move(own, std::back_inserter(inputs));
  return inputs;
}

}  // namespace batchmill
