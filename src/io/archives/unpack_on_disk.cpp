#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "io/archives/archive_stream.h"
#include "io/archives/gzip_stream.h"
#include "io/archives/unpack.h"
#include "io/file_lock.h"
#include "io/home_folder.h"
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

void visit_members(const ByteSource& packed, Wanted wanted, const Visitor& visit) {
  const Array head = Array::empty(DType::UInt8, {kHeadBytes});
  const auto offer = [&](std::string_view name, const Pull& pull) {
    const int64_t size = pull({head.data.get(), kHeadBytes});
    return !wanted(*memory_source(head.data, size)) ||
           visit(name, {head.data.get(), static_cast<size_t>(size)}, pull);
  };
  std::string magic(std::min<int64_t>(packed.size(), 4), '\0');
  packed.read(0, std::as_writable_bytes(std::span(magic)));
  if (is_zip(magic)) {
    ArchiveStream stream(packed, ArchiveStream::Accept::Zip);
    while (const auto member = stream.next()) {
      if (!offer(member->path, [&](std::span<std::byte> out) { return stream.read(out); })) break;
    }
    return;
  }
  GzipStream stream(packed);
  const fs::path name = file_name_of(packed);
  offer((name.extension() == ".gz" ? name.stem() : name).native(),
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

void write_copy(const ByteSource& packed, Wanted wanted, const fs::path& copy) {
  const int ratio = std::max(1, env_integer("BATCHMILL_UNPACK_RATIO", 200));
  const int64_t most = std::max(64 * kMiB, product(Shape{packed.size(), ratio}));
  int64_t total = 0;
  std::string list;
  std::set<fs::path> names;
  std::vector<std::byte> piece(kPieceBytes);
  visit_members(packed, wanted, [&](std::string_view stored, Bytes bytes, const Pull& pull) {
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
  });
  packed.check_unchanged();
  const WritablePtr file = replacement_file(copy / "list");
  file->write(0, std::as_bytes(std::span(list)));
  file->commit();
}

}  // namespace

FolderPtr unpack_on_disk(const ByteSource& packed, Wanted wanted) {
  bool holds_any = false;
  visit_members(packed, wanted, [&](std::string_view, Bytes, const Pull&) {
    holds_any = true;
    return false;
  });
  if (!holds_any) return folder_of(packed.name(), {});
  const fs::path copy = home_folder() / "unpacked" /
                        (file_name_of(packed) + "-" + key_of_contents(packed).substr(0, 24));
  if (FolderPtr folder = read_copy(copy)) return folder;
  make_folder(copy);
  // The lock only saves work. Without it, each process puts the same files in place atomically.
  const FileLock lock(copy / "lock");
  if (FolderPtr folder = read_copy(copy)) return folder;
  notice(fmt::format("unpacking {} into {}, once", packed.name(), copy.native()));
  write_copy(packed, wanted, copy);
  if (FolderPtr folder = read_copy(copy)) return folder;
  fail<Error>("{}: the files unpacked there are gone", copy.native());
}

}  // namespace batchmill
