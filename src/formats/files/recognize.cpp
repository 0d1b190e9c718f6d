// Pictures lie beside all kinds of data, and any tar could pass for a shard. So these formats take
// only what holds nothing of the others.

#include <algorithm>
#include <ranges>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "formats/files/file_formats.h"
#include "formats/files/names.h"
#include "io/archives/archive_stream.h"
#include "io/archives/tar_list.h"
#include "io/archives/unpack.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill::files {
namespace {

// An archive has to show that it holds samples within this many files.
constexpr int64_t kFirstFiles = 256;
constexpr int64_t kMostSearchedBytes = 64 * kMiB;
// Runs of a pipeline leave a few plots beside each file of data.
constexpr int64_t kImagesToOutweighData = 50;
constexpr int kMostProbedFiles = 64;
constexpr int kMostProbedFolders = 4;
// More files of arrays than this are the folder's data, whatever lies beside them.
constexpr int kMostSideFiles = 4;
constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";

bool is_text_name(std::string_view path) {
  return has_extension(path, {"txt", "json", "jsonl", "xml", "csv", "tsv", "md", "yaml", "html"});
}

bool is_entered(std::string_view folder) {
  return !is_hidden(folder) && !folder.ends_with(".zarr/");
}

bool is_mostly_images(const FileList& files) {
  int64_t images = 0;
  int64_t data = 0;
  for (int64_t file = 0; file < files.size(); ++file) {
    const std::string_view path = files.path(file);
    if (is_image(path)) {
      ++images;
    } else if (is_named_as_data(path)) {
      ++data;
    }
  }
  return images > kImagesToOutweighData * data;
}

// Looks into the first subfolder too, as a split has its images one level further down.
bool has_images(const Folder& folder, const std::string& subfolder, int levels = 2) {
  std::vector<Folder::Entry> entries = folder.list(subfolder, Folder::Depth::OneLevel);
  if (std::ranges::any_of(entries, is_image, &Folder::Entry::path)) return true;
  const auto below = std::ranges::find_if(entries, [&](const Folder::Entry& entry) {
    return entry.path != subfolder && entry.path.ends_with('/') && is_entered(entry.path);
  });
  return levels > 1 && below != entries.end() && has_images(folder, below->path, levels - 1);
}

// Means, labels and captions are often kept in such files, at the top of a folder of images.
void warn_if_images_lose(const Input& input, const std::vector<Folder::Entry>& entries) {
  std::vector<std::string> tables;
  std::set<std::string> subfolders;
  int64_t images = 0;
  for (const Folder::Entry& entry : entries) {
    const std::string& path = entry.path;
    if (!is_entered(path)) continue;
    if (path.ends_with('/')) subfolders.insert(path);
    if (has_extension(path, {"npy", "npz", "parquet"})) tables.push_back(path);
    images += is_image(path) ? 1 : 0;
  }
  if (tables.empty() || std::ssize(tables) > kMostSideFiles) return;
  const auto classes = std::ranges::count_if(
      subfolders | std::views::take(kMostProbedFolders),
      [&](const std::string& subfolder) { return has_images(*input.folder, subfolder); });
  if (classes < 2 && images <= kImagesToOutweighData) return;
  warn(fmt::format(
      "{}: its images are left out, as other data such as {} comes first. To read them, give a "
      "pattern such as {}, or one split's folder; to read only the other data, name its files",
      input.name, tables[0], location_in(input.name, classes < 2 ? "*.jpg" : "*/*.jpg")));
}

// Sees an archive's files in turn, and tells whether they are samples.
class SampleTest {
 public:
  explicit SampleTest(std::string_view archive) : passed_(is_numbered_shard(archive)) {}

  bool passed() const { return passed_; }

  // Returns false once it is certain that they are not.
  bool add(std::string_view path, std::string_view head) {
    const bool is_picture = is_image(path);
    if (!is_picture && (belongs_to_other_format(path) || head.starts_with(kHdf5Signature))) {
      return passed_ = false;
    }
    if (passed_ || is_hidden(path)) return true;
    const std::string_view key = key_in(path);
    texts_ += has_extension(path, {"txt", "json"}) ? 1 : 0;
    passed_ = is_picture || texts_ >= 3 || (key == last_key_ && key != path) ||
              has_extension(path, {"cls", "npy", "wav", "flac", "mp3", "mp4"});
    last_key_ = key;
    return passed_ || ++seen_ < kFirstFiles;
  }

 private:
  bool passed_;
  int64_t seen_ = 0;
  int64_t texts_ = 0;
  std::string last_key_;
};

bool is_gzipped_samples(const Input& input) try {
  std::string head(512, '\0');
  head.resize(GzipStream(*input.source).read(std::as_writable_bytes(std::span(head))));
  if (!is_tar(head)) return false;
  SampleTest test(input.name);
  ArchiveStream stream(*input.source, ArchiveStream::Accept::GzippedTar);
  int64_t left = kMostSearchedBytes;
  for (int64_t seen = 0; seen < kFirstFiles && left > 0; ++seen) {
    const auto member = stream.next();
    if (!member) break;
    head.resize(kHdf5Signature.size());
    head.resize(stream.read(std::as_writable_bytes(std::span(head))));
    const std::string_view path = member->path;
    if (!test.add(path.substr(path.starts_with("./") ? 2 : 0), head)) return false;
    left -= member->size;
  }
  return test.passed();
} catch (const Damage&) {
  return false;  // Unpacking it tells what is wrong.
}

// A shard's images may lie in folders too, but then most have other members beside them.
bool has_companions(const FileList& files, std::string_view top) {
  int64_t balance = 0;
  std::string_view last_key;
  for (int64_t file = 0; file < files.size(); ++file) {
    const std::string_view path = files.path(file);
    if (is_hidden(path) || folder_name(path).size() <= top.size()) continue;
    if (has_extension(path, {"cls"})) return true;
    const std::string_view key = key_in(path);
    // "17.depth.png" may be a sample's second image, but "cat.17.jpg" is not.
    const bool is_second = !is_image(path) || (key == last_key && path[key.size() + 1] > '9');
    balance += is_second ? 1 : -1;
    if (is_image(path)) last_key = key;
  }
  return balance >= 0;
}

void take(Input& input, Collection collection) {
  if (collection.files->size() > INT32_MAX) {
    fail<FormatError>("{}: it has over {} files", input.name, count_text(INT32_MAX));
  }
  input.collection = std::make_shared<const Collection>(std::move(collection));
  input.format = format_of(input);
}

void recognize_zip(Input& input) {
  FileListPtr files;
  try {
    files = list_zip_files(input.source);
  } catch (const Damage&) {
    return;  // Unpacking it tells what is wrong.
  }
  for (int64_t file = 0; file < files->size(); ++file) {
    const std::string_view path = files->path(file);
    if (is_image(path) || is_text_name(path) || is_hidden(path)) continue;
    if (belongs_to_other_format(path) || has_extension(path, {"mat"})) return;
  }
  if (is_mostly_images(*files)) take(input, archived_images(files));
}

void recognize_tar(Input& input, const SourcePtr& plain) {
  SampleTest test(input.name);
  const auto head_bytes = [](std::string_view path) {
    const bool is_known = is_image(path) || is_text_name(path);
    return is_known ? 0 : std::max(shard_head_bytes(path), std::ssize(kHdf5Signature));
  };
  TarList list;
  try {
    list = list_tar_files(plain, input.name,
                          {head_bytes, [&](auto path, auto head) { return test.add(path, head); }});
  } catch (const Damage&) {
    if (test.passed()) throw;
  }
  if (!list.files || !test.passed()) return;
  if (!list.is_closed) {
    input.doubt =
        "the archive lacks its end marker, so it may have been cut short between two files";
  }
  Collection images = archived_images(list.files);
  const bool is_folder = !images.subfolders.empty() && !is_numbered_shard(input.name) &&
                         !has_companions(*list.files, images.top);
  take(input, is_folder ? std::move(images) : Collection{list.files, true});
}

}  // namespace

void recognize_folder(Input& input, const std::vector<Folder::Entry>& entries,
                      const std::function<bool(const SourcePtr&)>& is_other_data) {
  std::vector<std::string> subfolders;
  std::vector<Folder::Entry> unknown;
  int64_t images = 0;
  int64_t archives = 0;
  for (const Folder::Entry& entry : entries) {
    const std::string& path = entry.path;
    if (is_hidden(path)) continue;
    if (is_image(path)) {
      ++images;
    } else if (is_named_as_data(path)) {
      return warn_if_images_lose(input, entries);
    } else if (path.ends_with('/')) {
      subfolders.push_back(path.substr(0, path.size() - 1));
    } else if (!is_text_name(path)) {
      archives += is_archive_name(path) ? 1 : 0;
      if (unknown.size() < kMostProbedFiles) unknown.push_back(entry);
    }
  }
  if (subfolders.empty() && images <= archives) return;
  for (const Folder::Entry& entry : unknown) {
    const SourcePtr file = input.folder->open(entry);
    if (file && is_other_data(file)) return warn_if_images_lose(input, entries);
  }
  const FileListPtr files = input.remote
                                ? list_bucket_files(input.folder, entries, is_entered)
                                : list_local_files(input.folder->name(), is_image, is_entered);
  if (is_mostly_images(*files)) take(input, image_folder(files, "", std::move(subfolders)));
}

void recognize_archive(Input& input) {
  naming([&] { return input.name; },
         [&] {
           // A writer that was closed before its first sample leaves only zeros.
           const bool is_empty =
               input.head == std::string(512, '\0') && input.name.ends_with(".tar");
           if (is_tar(input.head) || is_empty) return recognize_tar(input, input.source);
           if (is_zip(input.head)) return recognize_zip(input);
           if (is_gzip(input.head) && is_gzipped_samples(input)) {
             recognize_tar(input, expand_on_disk(*input.source));
           }
         });
}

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
    if (file.collection && file.collection->is_shard) extensions.insert(last_extension(file.name));
  }
  for (Input& file : inputs) {
    if (file.format || !is_archive_name(file.name)) continue;
    if (extensions.contains(last_extension(file.name)) || is_numbered_shard(file.name)) {
      file.incidental = false;
    }
  }
}

}  // namespace batchmill::files
