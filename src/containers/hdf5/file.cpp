#include "containers/hdf5/file.h"

#include <filesystem>

#include "containers/hdf5/driver.h"
#include "containers/hdf5/superblock.h"
#include "containers/unreadable_object.h"
#include "core/lru.h"
#include "io/sources.h"

namespace batchmill::hdf5 {
namespace {

constexpr size_t kMostOpenFiles = 32;
constexpr size_t kMostOpenObjects = 256;

// The objects come last, so that they close before their file.
struct OpenFile {
  Handle id;
  std::map<std::string, Handle> objects;
};

Lru<const File*, OpenFile>& open_files() {
  static auto* const files = new Lru<const File*, OpenFile>;
  return *files;
}

Handle share_handle(hid_t id) {
  check(H5Iinc_ref(id), "share an identifier");
  return {id, "share an identifier"};
}

Handle dataset_access(const ByteSource& source, bool is_external) {
  Handle access(H5Pcreate(H5P_DATASET_ACCESS), "open it");
  // Each H5Dread of ours takes all that is wanted from a chunk, so a cache would only hold memory.
  check(H5Pset_chunk_cache(access, 1, 0, 1), "open it");
  const std::string folder = std::filesystem::path(source.location()).parent_path();
  if (folder.starts_with('/')) {
    check(H5Pset_virtual_prefix(access, folder.c_str()), "open it");
    if (is_external) check(H5Pset_efile_prefix(access, folder.c_str()), "open it");
  }
  return access;
}

// Only a dataset with external files gets a prefix for them. libhdf5 opens the sources of a virtual
// dataset with none, and reads the fill value in place of one that is open with another.
hid_t open_dataset(hid_t file, const std::string& path, const ByteSource& source) {
  const hid_t dataset = H5Dopen2(file, path.c_str(), dataset_access(source, false));
  if (dataset >= 0) {
    const hid_t creation = H5Dget_create_plist(dataset);
    if (creation < 0 || H5Pget_external_count(Handle(creation, "open it")) <= 0) return dataset;
    H5Dclose(dataset);
  }
  // The first try also fails for one that is open already, with the prefix, under another name.
  throw_deferred();
  return H5Dopen2(file, path.c_str(), dataset_access(source, true));
}

}  // namespace

File::File(SourcePtr source, bool allow_outside_links)
    : source_(std::move(source)), allow_outside_links_(allow_outside_links) {
  if (has_file_behind(*source_)) {
    fail<Damage>(
        "it is several HDF5 files end to end, of which only the first could be read. Open the "
        "files that it was made of, as a list or packed with tar or zip");
  }
  const Writer writer = writer_of(*source_);
  is_growing_ = writer == Writer::Swmr;
  if (writer != Writer::Unfinished) return;
  fail<Damage>(
      "its write flag is set: a program is still writing it, or died before closing it, and what "
      "it had not written would read as zeros. If you know that it is whole, `h5clear -s` clears "
      "the flag");
}

File::~File() {
  try {
    const Lock lock;
    open_files().erase(this);
  } catch (const Error&) {
    return;  // The program is exiting, and nothing will use the list again.
  }
}

Handle File::id() {
  // libhdf5 passes over some failed reads, and the caller may still hold what came of them.
  throw_deferred();
  if (is_spoiled(*source_)) open_files().erase(this);
  if (const OpenFile* file = open_files().use(this)) return share_handle(file->id);
  source_->check_unchanged();
  OpenFile opened{open_through_driver(source_, is_growing_)};
  return share_handle(open_files().put(this, std::move(opened), kMostOpenFiles).id);
}

Handle File::object(const std::string& path) {
  const Handle file = id();
  std::map<std::string, Handle>& objects = open_files().use(this)->objects;
  if (const auto known = objects.find(path); known != objects.end()) {
    return share_handle(known->second);
  }
  if (objects.size() >= kMostOpenObjects) objects.clear();
  const hid_t dataset = open_dataset(file, path, *source_);
  if (dataset < 0) throw_deferred();
  Handle opened(dataset >= 0 ? dataset : H5Oopen(file, path.c_str(), H5P_DEFAULT), "open it");
  return share_handle(objects.emplace(path, std::move(opened)).first->second);
}

std::shared_ptr<File> File::linked(const std::string& name) {
  Link& link = linked_[name];
  std::shared_ptr<File> file = link.file.lock();
  if (!file) {
    try {
      if (!link.source)
        link.source = open_beside(*source_, locate_beside(*source_, name, allow_outside_links_));
    } catch (const FileNotFoundError& error) {
      // Only a request shows that a file on a server is missing.
      fail<Damage>("it refers to the file '{}', but {}", name, error.what());
    }
    try {
      link.file = file = std::make_shared<File>(link.source, allow_outside_links_);
    } catch (const Damage& damage) {
      throw UnreadableObject(link.source->name(), damage);
    }
  }
  return file;
}

}  // namespace batchmill::hdf5
