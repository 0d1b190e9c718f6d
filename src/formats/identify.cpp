#include "formats/identify.h"

#include <algorithm>

#include "containers/hdf5/object.h"
#include "formats/arrays/array_formats.h"
#include "formats/cells/matrix_market.h"
#include "formats/deferred/file_opener.h"
#include "formats/files/file_formats.h"
#include "formats/group_source.h"
#include "formats/stores.h"
#include "io/archives/unpack.h"

namespace batchmill {
namespace {

// How far a tar that was only met in a folder is searched for its first HDF5 file.
constexpr int64_t kMostSearchedBytes = 64 * kMiB;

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

}  // namespace

void attempt(Input& input, OnError on_error, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (on_error == OnError::Throw) throw;
    input.error = error.what();
  }
}

void identify(Input& input, const OpenOptions& options, Samples samples) {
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

void take_matrix(Input& input, const OpenOptions& options) {
  input.source = cells::matrix_in(*input.folder);
  if (!input.source) return;
  input.name = input.source->name();
  input.folder = nullptr;
  identify(input, options);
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

}  // namespace batchmill
