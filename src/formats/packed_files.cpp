#include "formats/packed_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "containers/hdf5/object.h"
#include "core/host.h"
#include "core/text.h"
#include "formats/archive_stream.h"
#include "formats/gzip_stream.h"
#include "formats/signatures.h"
#include "io/file_lock.h"
#include "io/home_folder.h"
#include "io/sha256.h"
#include "io/sources.h"
#include "io/writable.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

// Enough to find the signature behind a user block of any usual size.
constexpr int64_t kHeadBytes = 128 * kKiB;
constexpr int64_t kPieceBytes = 4 * kMiB;

using Bytes = std::span<const std::byte>;

using Pull = std::function<int64_t(std::span<std::byte>)>;

// Gets a member's name, its first bytes and the way to the rest, and says whether to go on.
using Visitor = std::function<bool(std::string_view, Bytes, const Pull&)>;

std::string file_name_of(const ByteSource& source) {
  const std::string name = fs::path(source.name()).filename();
  return name.empty() || source.location().empty() ? "data" : name.substr(0, 100);
}

void visit_hdf5_members(const Input& input, const Visitor& visit) {
  const Array head = Array::empty(DType::UInt8, {kHeadBytes});
  const auto visit_if_hdf5 = [&](std::string_view name, const Pull& pull) {
    const int64_t size = pull({head.data.get(), kHeadBytes});
    return !hdf5::has_signature(*memory_source(head.data, size)) ||
           visit(name, {head.data.get(), static_cast<size_t>(size)}, pull);
  };
  if (is_zip(input.head)) {
    ArchiveStream stream(*input.source);
    while (const std::optional<std::string> name = stream.next()) {
      if (!visit_if_hdf5(*name, [&](std::span<std::byte> out) { return stream.read(out); })) break;
    }
    return;
  }
  GzipStream stream(*input.source);
  const fs::path name = file_name_of(*input.source);
  visit_if_hdf5((name.extension() == ".gz" ? name.stem() : name).native(),
                [&](std::span<std::byte> out) { return stream.read(out); });
}

// Both formats keep their checksums at the end. Those of a gzip file of many members lie further
// in, so the time of the last change counts too, or all the bytes where there is no such time.
std::string key_of_contents(const ByteSource& source) {
  if (source.location().empty() && !source.remote()) return sha256(source);
  std::string tail(std::min(source.size(), kMiB), '\0');
  source.read(source.size() - std::ssize(tail), std::as_writable_bytes(std::span(tail)));
  std::error_code ignored;
  const auto changed = fs::last_write_time(source.location(), ignored).time_since_epoch().count();
  return sha256(fmt::format("{} {} {}", source.size(), source.remote() ? 0 : changed, tail));
}

// The unpacked copy of one packed file. Its list of files is written last, and so vouches for them.
class Copy {
 public:
  explicit Copy(const ByteSource& packed)
      : folder_(home_folder() / "unpacked" /
                (file_name_of(packed) + "-" + key_of_contents(packed).substr(0, 24))) {}

  const fs::path& folder() const { return folder_; }

  // None unless all are there in full.
  std::vector<SourcePtr> files() const {
    std::ifstream list(folder_ / "list");
    std::vector<std::string> paths;
    std::uintmax_t size = 0;
    for (std::string name; list >> size && list.get() == ' ' && std::getline(list, name, '\0');) {
      std::error_code error;
      if (fs::file_size(paths.emplace_back(folder_ / "files" / name), error) != size) return {};
    }
    std::ranges::sort(paths, natural_less);
    std::vector<SourcePtr> sources(paths.size());
    std::ranges::transform(paths, sources.begin(), open_source);
    return sources;
  }

  void unpack(const Input& input) const {
    const int64_t packed = input.source->size();
    const int ratio = std::max(1, env_integer("BATCHMILL_UNPACK_RATIO", 200));
    const int64_t most = std::max(64 * kMiB, product(Shape{packed, ratio}));
    int64_t total = 0;
    std::string list;
    std::set<fs::path> names;
    std::vector<std::byte> piece(kPieceBytes);
    visit_hdf5_members(input, [&](std::string_view stored, Bytes bytes, const Pull& pull) {
      const fs::path name = fs::path(stored).lexically_normal();
      if (name.is_absolute() || *name.begin() == ".." || !names.insert(name).second) {
        fail<Damage>("the name of its member '{}' leaves the archive, or comes twice", stored);
      }
      const WritablePtr file = create(folder_ / "files" / name);
      int64_t size = 0;
      for (; !bytes.empty(); bytes = Bytes(piece).first(pull(piece))) {
        check_interrupt();
        total += std::ssize(bytes);
        if (total > most) {
          fail<Damage>(
              "its {} expand to over {}; unpack it yourself, or raise BATCHMILL_UNPACK_RATIO from "
              "{}",
              bytes_text(packed), bytes_text(most), ratio);
        }
        file->write(size, bytes);
        size += std::ssize(bytes);
      }
      file->commit();
      list += fmt::format("{} {}{}", size, name.native(), '\0');
      return true;
    });
    input.source->check_unchanged();
    const WritablePtr file = create(folder_ / "list");
    file->write(0, std::as_bytes(std::span(list)));
    file->commit();
  }

  static void make_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error) return;
    fail<Error>(
        "{}: cannot make the folder to unpack into: {}; set BATCHMILL_HOME to another place",
        folder.native(), error.message());
  }

 private:
  static WritablePtr create(const fs::path& path) {
    make_folder(path.parent_path());
    return replacement_file(path);
  }

  fs::path folder_;
};

std::vector<SourcePtr> unpacked(const Input& input) {
  bool holds_hdf5 = false;
  visit_hdf5_members(input, [&](std::string_view, Bytes, const Pull&) {
    holds_hdf5 = true;
    return false;
  });
  if (!holds_hdf5) return {};
  const Copy copy(*input.source);
  if (std::vector<SourcePtr> files = copy.files(); !files.empty()) return files;
  Copy::make_folder(copy.folder());
  // The lock only saves work. Without it, each process puts the same files in place atomically.
  const FileLock lock(copy.folder() / "lock");
  if (std::vector<SourcePtr> files = copy.files(); !files.empty()) return files;
  notice(fmt::format("unpacking {} into {}, once", input.source->name(), copy.folder().native()));
  copy.unpack(input);
  std::vector<SourcePtr> files = copy.files();
  if (files.empty()) fail<Error>("{}: the files unpacked there are gone", copy.folder().native());
  return files;
}

}  // namespace

std::vector<SourcePtr> unpacked_hdf5_files(const Input& input) {
  if (!is_gzip(input.head) && !is_zip(input.head)) return {};
  return naming([&] { return input.source->name(); }, [&] { return unpacked(input); });
}

}  // namespace batchmill
