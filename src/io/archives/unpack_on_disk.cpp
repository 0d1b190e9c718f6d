#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "io/archives/archive_stream.h"
#include "io/archives/gzip_stream.h"
#include "io/archives/unpack.h"
#include "io/file_lock.h"
#include "io/home_folder.h"
#include "io/passed_over.h"
#include "io/sha256.h"
#include "io/sources.h"
#include "io/writable.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

// Enough to find a signature behind a user block of any usual size.
constexpr int64_t kHeadBytes = 128 * kKiB;
constexpr int64_t kPieceBytes = 4 * kMiB;

using Bytes = std::span<const std::byte>;
using Wanted = bool (*)(const ByteSource&);
using Pull = std::function<int64_t(std::span<std::byte>)>;

// Gets a member's name, its first bytes and the way to the rest, and says whether to go on.
using Visitor = std::function<bool(std::string_view, Bytes, const Pull&)>;

std::string file_name_of(const ByteSource& source) {
  const std::string name = fs::path(source.name()).filename();
  return name.empty() || source.location().empty() ? "data" : name.substr(0, 100);
}

// The kind of archive that it is; none for a gzip file of anything else.
std::optional<ArchiveStream::Accept> archive_kind(const ByteSource& packed) {
  std::string head(std::min<int64_t>(packed.size(), 512), '\0');
  packed.read(0, std::as_writable_bytes(std::span(head)));
  if (is_zip(head)) return ArchiveStream::Accept::Zip;
  if (!is_gzip(head)) return ArchiveStream::Accept::Tar;
  head.resize(512);
  head.resize(GzipStream(packed).read(std::as_writable_bytes(std::span(head))));
  return is_tar(head) ? std::optional(ArchiveStream::Accept::GzippedTar) : std::nullopt;
}

bool is_tar_file(const ByteSource& packed) {
  return archive_kind(packed).value_or(ArchiveStream::Accept::Zip) != ArchiveStream::Accept::Zip;
}

bool promises_data(std::string_view path) {
  if (fs::path(path).filename().native().starts_with('.')) return false;
  return is_named_as_hdf5(path) || path.ends_with(".zip") || path.ends_with(".tar") ||
         path.ends_with(".tar.gz") || path.ends_with(".tgz");
}

// Returns the members that it passed over though their names promise data.
std::vector<std::string> visit_members(const ByteSource& packed, Wanted wanted,
                                       int64_t searched_bytes, const Visitor& visit) {
  const Array head = Array::empty(DType::UInt8, {kHeadBytes});
  std::vector<std::string> skipped;
  const auto offer = [&](std::string_view name, const Pull& pull) {
    const int64_t size = pull({head.data.get(), kHeadBytes});
    const Bytes bytes(head.data.get(), size);
    const bool is_archive = is_tar({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (!is_archive && wanted(*memory_source(head.data, size))) return visit(name, bytes, pull);
    if (promises_data(name)) skipped.push_back(printable(name));
    return true;
  };
  const std::optional<ArchiveStream::Accept> kind = archive_kind(packed);
  if (!kind) {
    GzipStream stream(packed);
    const fs::path name = file_name_of(packed);
    offer((name.extension() == ".gz" ? name.stem() : name).native(),
          [&](std::span<std::byte> out) { return stream.read(out); });
    return {};
  }
  ArchiveStream stream(packed, *kind);
  while (const auto member = stream.next()) {
    if (!offer(member->path, [&](std::span<std::byte> out) { return stream.read(out); })) break;
    if (kind == ArchiveStream::Accept::Zip) continue;
    searched_bytes -= std::max(member->size, kHeadBytes);
    if (searched_bytes >= 0) continue;
    notice(
        fmt::format("{} is skipped, as it does not start with HDF5 files; name it in a list to "
                    "have all of it searched",
                    packed.name()));
    break;
  }
  for (const std::string& link : stream.links()) {
    if (promises_data(link)) skipped.push_back(printable(link));
  }
  return skipped;
}

void warn_of_skipped(const ByteSource& packed, const std::string& members) {
  if (members.empty()) return;
  warn(fmt::format(
      "{}: skipped {}. Of an archive only plain HDF5 files are read, and not links or files that "
      "are packed again; unpack it, and open the folder",
      packed.name(), members));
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

// A tar has no checksum of its data, so a server's word on the version counts too.
std::string key_of_copy(const ByteSource& source) {
  std::string key = key_of_contents(source);
  if (!is_tar_file(source)) return key;
  if (!source.remote()) return sha256("tar " + key);
  const std::string version = source.validator();
  return sha256(
      fmt::format("tar {} {} {}", key, source.name(), version.empty() ? sha256(source) : version));
}

void write_text(const fs::path& path, const std::string& text) {
  const WritablePtr file = replacement_file(path);
  file->write(0, std::as_bytes(std::span(text)));
  file->commit();
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return;
  fail<Error>("{}: cannot make the folder to unpack into: {}; set BATCHMILL_HOME to another place",
              folder.native(), error.message());
}

// Null unless all the files are there in full. Their list is written last, and so vouches for them.
FolderPtr read_copy(const fs::path& copy) {
  std::ifstream list(copy / "list");
  std::multimap<std::string, SourcePtr> files;
  std::uintmax_t size = 0;
  for (std::string name; list >> size && list.get() == ' ' && std::getline(list, name, '\0');) {
    const fs::path path = copy / "files" / name;
    std::error_code error;
    if (fs::file_size(path, error) != size) return nullptr;
    files.emplace(name, open_source(path));
  }
  return files.empty() ? nullptr : folder_of(copy / "files", std::move(files));
}

// Shows a Visitor the files to write, and returns those that it passed over.
using Walk = std::function<std::vector<std::string>(const Visitor&)>;

void write_copy(const ByteSource& packed, const Walk& walk, const fs::path& copy) {
  const int ratio = std::max(1, env_integer("BATCHMILL_UNPACK_RATIO", 200));
  const int64_t most = std::max(64 * kMiB, product(Shape{packed.size(), ratio}));
  int64_t total = 0;
  std::string list;
  std::set<fs::path> names;
  std::vector<std::byte> piece(kPieceBytes);
  const auto write = [&](std::string_view stored, Bytes bytes, const Pull& pull) {
    const fs::path name = fs::path(stored).lexically_normal();
    if (name.is_absolute() || *name.begin() == ".." || !names.insert(name).second) {
      fail<Damage>("the name of its member '{}' leaves the archive, or comes twice", stored);
    }
    const fs::path path = copy / "files" / name;
    make_folder(path.parent_path());
    const WritablePtr file = replacement_file(path);
    int64_t size = 0;
    for (; !bytes.empty(); bytes = Bytes(piece).first(pull(piece))) {
      check_interrupt();
      total += std::ssize(bytes);
      if (total > most) {
        fail<Damage>(
            "its {} expand to over {}; unpack it yourself, or raise BATCHMILL_UNPACK_RATIO from {}",
            bytes_text(packed.size()), bytes_text(most), ratio);
      }
      file->write(size, bytes);
      size += std::ssize(bytes);
    }
    file->commit();
    list += fmt::format("{} {}{}", size, name.native(), '\0');
    return true;
  };
  const std::vector<std::string> skipped = walk(write);
  packed.check_unchanged();
  if (!skipped.empty()) write_text(copy / "skipped", join(skipped, ", ", 5));
  write_text(copy / "list", list);
}

FolderPtr find_or_write_copy(const ByteSource& packed, const Walk& walk, const fs::path& copy) {
  if (FolderPtr folder = read_copy(copy)) return folder;
  make_folder(copy);
  // The lock only saves work. Without it, each process puts the same files in place atomically.
  const FileLock lock(copy / "lock");
  if (FolderPtr folder = read_copy(copy)) return folder;
  notice(fmt::format("unpacking {} into {}, once", packed.name(), copy.native()));
  write_copy(packed, walk, copy);
  if (FolderPtr folder = read_copy(copy)) return folder;
  fail<Error>("{}: the files unpacked there are gone", copy.native());
}

}  // namespace

FolderPtr unpack_on_disk(const ByteSource& packed, Wanted wanted, int64_t searched_bytes) {
  bool holds_any = false;
  const std::vector<std::string> skipped =
      visit_members(packed, wanted, searched_bytes, [&](std::string_view, Bytes, const Pull&) {
        holds_any = true;
        return false;
      });
  if (!holds_any) {
    if (std::ranges::any_of(skipped, is_named_as_hdf5)) {
      warn_of_skipped(packed, join(skipped, ", ", 5));
    }
    return folder_of(packed.name(), {});
  }
  const fs::path copy =
      home_folder() / "unpacked" / (file_name_of(packed) + "-" + key_of_copy(packed).substr(0, 24));
  const auto walk = [&](const Visitor& visit) {
    return visit_members(packed, wanted, INT64_MAX, visit);
  };
  FolderPtr folder = find_or_write_copy(packed, walk, copy);
  std::string members;
  std::ifstream note(copy / "skipped");
  std::getline(note, members);
  warn_of_skipped(packed, members);
  return folder;
}

SourcePtr expand_on_disk(const ByteSource& packed) {
  const std::string key = sha256("whole " + key_of_copy(packed)).substr(0, 24);
  const auto walk = [&](const Visitor& visit) {
    GzipStream stream(packed);
    std::vector<std::byte> head(kHeadBytes);
    head.resize(stream.read(head));
    visit("expanded", head, [&](std::span<std::byte> out) { return stream.read(out); });
    return std::vector<std::string>{};
  };
  const fs::path copy = home_folder() / "unpacked" / (file_name_of(packed) + "-" + key);
  return find_or_write_copy(packed, walk, copy)->open({"expanded"});
}

}  // namespace batchmill
