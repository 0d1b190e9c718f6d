#include "io/archives/zip_folder.h"

#include <libdeflate.h>
#include <minizip/unzip.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <filesystem>
#include <new>

#include "core/host.h"
#include "core/memory.h"
#include "core/text.h"

namespace batchmill {
namespace {

constexpr int64_t kMostVerifiedBytes = 32 * kMiB;
constexpr int64_t kMostInflatedBytes = 2 * kGiB;
constexpr int64_t kMostDirectoryBytes = kGiB;
// The record that ends a zip lies before a comment of up to 64 KiB.
constexpr int64_t kEndBytes = 66 * kKiB;
constexpr int64_t kHeaderBytes = 256;
constexpr int64_t kMostDeflateRatio = 1032;

using Room = std::span<std::byte>;

// Some bytes of a source.
struct Stretch {
  int64_t address = 0;
  std::vector<std::byte> bytes;

  void load(const ByteSource& source, int64_t begin, int64_t end) {
    bytes.clear();
    std::vector<std::byte> loaded(end - begin);
    source.read(begin, loaded);
    *this = {begin, std::move(loaded)};
  }

  bool copy(int64_t begin, Room out) const {
    if (begin < address || begin + std::ssize(out) > address + std::ssize(bytes)) return false;
    std::copy_n(bytes.begin() + (begin - address), out.size(), out.begin());
    return true;
  }
};

// minizip over a ByteSource. It reads a byte at a time, so the directory is in memory, in `tail`.
class Reader {
 public:
  Reader(const ByteSource& source, const Stretch& tail) : source_(source), tail_(tail) {
    zlib_filefunc64_def calls{};
    calls.opaque = this;
    calls.zopen64_file = [](void* self, const void*, int) { return self; };
    calls.zclose_file = [](void*, void*) { return 0; };
    calls.zerror_file = [](void*, void*) { return 1; };
    calls.ztell64_file = [](void* self, void*) -> ZPOS64_T { return of(self).offset_; };
    calls.zseek64_file = [](void* self, void*, ZPOS64_T offset, int from) -> long {
      return of(self).seek(offset, from);
    };
    calls.zread_file = [](void* self, void*, void* out, uLong size) -> uLong {
      return of(self).read({static_cast<std::byte*>(out), size});
    };
    handle_.reset(unzOpen2_64("", &calls));
    check(handle_ ? UNZ_OK : UNZ_BADZIPFILE);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  unzFile handle() const { return handle_.get(); }

  void check(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status != UNZ_OK) fail<Damage>("the zip archive is damaged or cut short");
  }

 private:
  static Reader& of(void* self) { return *static_cast<Reader*>(self); }

  long seek(uint64_t offset, int from) {
    if (from == ZLIB_FILEFUNC_SEEK_CUR) offset += offset_;
    if (from == ZLIB_FILEFUNC_SEEK_END) offset += source_.size();
    if (std::cmp_greater(offset, source_.size())) return -1;
    offset_ = static_cast<int64_t>(offset);
    return 0;
  }

  size_t read(Room out) noexcept try {
    const int64_t end = offset_ + std::ssize(out);
    if (end > source_.size()) return 0;
    if (!tail_.copy(offset_, out) && !header_.copy(offset_, out)) {
      header_.load(source_, offset_, std::min(end + kHeaderBytes, source_.size()));
      header_.copy(offset_, out);
    }
    offset_ = end;
    return out.size();
  } catch (...) {
    failure_ = std::current_exception();
    return 0;
  }

  const ByteSource& source_;
  const Stretch& tail_;
  Stretch header_;
  int64_t offset_ = 0;
  // What the source threw, which cannot pass through C code.
  std::exception_ptr failure_;
  std::unique_ptr<void, int (*)(unzFile)> handle_{nullptr, unzClose};
};

struct Member {
  unz64_file_pos place{};
  int64_t stored_bytes = 0;
  int64_t bytes = 0;
  uLong checksum = 0;
  uLong method = 0;
  bool encrypted = false;
  // Both are learnt on first use.
  mutable std::atomic<int64_t> address = 0;
  mutable std::atomic<bool> verified = false;
};

class ZipFolder final : public Folder, public std::enable_shared_from_this<ZipFolder> {
 public:
  explicit ZipFolder(SourcePtr archive) : Folder(archive->name()), archive_(std::move(archive)) {
    const int64_t size = archive_->size();
    tail_.load(*archive_, std::max<int64_t>(0, size - kEndBytes), size);
    const Reader& reader = *idle_.emplace_back(std::make_unique<Reader>(*archive_, tail_));
    const auto directory = static_cast<int64_t>(unzGetOffset64(reader.handle()));
    if (directory < 0 || size - directory > kMostDirectoryBytes) reader.check(UNZ_BADZIPFILE);
    if (directory < tail_.address) tail_.load(*archive_, directory, size);
    std::string path(UINT16_MAX + 1, '\0');
    unz_global_info64 all{};
    reader.check(unzGetGlobalInfo64(reader.handle(), &all));
    int status = unzGoToFirstFile(reader.handle());
    for (uint64_t count = 0; status != UNZ_END_OF_LIST_OF_FILE; ++count) {
      // minizip takes 65,535 files to mean any number, and then reads on past the last.
      reader.check(count < all.number_entry ? status : UNZ_OK);
      if (status != UNZ_OK) break;
      check_interrupt();
      add_member(reader, path);
      status = unzGoToNextFile(reader.handle());
    }
  }

  std::vector<Entry> list(const std::string& prefix, Depth depth) const override {
    std::vector<Entry> entries;
    for (auto at = members_.lower_bound(prefix);
         at != members_.end() && at->first.starts_with(prefix);) {
      const std::string& path = at->first;
      const size_t slash = depth == Depth::OneLevel ? path.find('/', prefix.size()) : path.npos;
      if (slash == path.npos) {
        entries.push_back({path, (at++)->second.bytes});
      } else {
        entries.push_back({path.substr(0, slash + 1)});
        at = members_.lower_bound(path.substr(0, slash) + static_cast<char>('/' + 1));
      }
    }
    return entries;
  }

  SourcePtr open(const Entry& entry) const override;

  const ByteSource& archive() const { return *archive_; }

  // Where a member's bytes start, which only its own header tells.
  int64_t address_of(const Member& member) const {
    if (member.address > 0) return member.address;
    std::unique_ptr<Reader> reader = idle_reader();
    reader->check(unzGoToFilePos64(reader->handle(), &member.place));
    reader->check(unzOpenCurrentFile2(reader->handle(), nullptr, nullptr, 1));
    const uint64_t address = unzGetCurrentFileZStreamPos64(reader->handle());
    unzCloseCurrentFile(reader->handle());
    if (std::cmp_greater(address, archive_->size() - member.stored_bytes)) {
      reader->check(UNZ_BADZIPFILE);
    }
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(reader));
    return member.address = static_cast<int64_t>(address);
  }

 private:
  void add_member(const Reader& reader, std::string& room) {
    unz_file_info64 info{};
    reader.check(unzGetCurrentFileInfo64(reader.handle(), &info, room.data(), room.size(), nullptr,
                                         0, nullptr, 0));
    std::string path = room.substr(0, info.size_filename);
    // Some of Windows' tools write its own separator.
    std::ranges::replace(path, '\\', '/');
    if (path.ends_with('/')) return;
    Member& member = members_[std::filesystem::path(path).lexically_normal().relative_path()];
    reader.check(unzGetFilePos64(reader.handle(), &member.place));
    member.stored_bytes = static_cast<int64_t>(std::min<uint64_t>(info.compressed_size, INT64_MAX));
    member.bytes = static_cast<int64_t>(std::min<uint64_t>(info.uncompressed_size, INT64_MAX));
    member.checksum = info.crc;
    member.method = info.compression_method;
    member.encrypted = (info.flag & 1U) != 0;
    const int64_t ratio = member.method == Z_DEFLATED ? kMostDeflateRatio : 1;
    const bool is_known = !member.encrypted && (member.method == 0 || member.method == Z_DEFLATED);
    if (member.stored_bytes > archive_->size() ||
        (is_known && member.bytes / ratio > member.stored_bytes)) {
      reader.check(UNZ_BADZIPFILE);
    }
  }

  std::unique_ptr<Reader> idle_reader() const {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return std::make_unique<Reader>(*archive_, tail_);
    }
    std::unique_ptr<Reader> reader = std::move(idle_.back());
    idle_.pop_back();
    return reader;
  }

  SourcePtr archive_;
  Stretch tail_;
  std::map<std::string, Member> members_;
  mutable Mutex mutex_;
  mutable std::vector<std::unique_ptr<Reader>> idle_;
};

class MemberSource final : public ByteSource {
 public:
  MemberSource(std::shared_ptr<const ZipFolder> folder, std::string path, const Member& member)
      : folder_(std::move(folder)), path_(std::move(path)), member_(member) {}

  std::string name() const override { return folder_->name() + ": " + printable(path_); }
  int64_t size() const override { return member_.bytes; }
  bool remote() const override { return folder_->archive().remote(); }
  void check_unchanged() const override { folder_->archive().check_unchanged(); }
  std::string validator() const override { return stamp_of(folder_->archive()); }
  bool is_deflated() const { return member_.method == Z_DEFLATED; }

  void read(int64_t offset, Room out) const override {
    naming([&] { return name(); }, [&] { read_checked(offset, out); });
  }

 private:
  friend class GzipSource;

  void read_checked(int64_t offset, Room out) const {
    if (offset < 0 || std::ssize(out) > size() - offset) {
      fail<Damage>("the file is truncated: it ends before byte {}", offset + std::ssize(out));
    }
    if (out.empty()) return;
    if (member_.encrypted) fail<Damage>("it is encrypted");
    if (member_.method != 0 && !is_deflated()) {
      fail<Damage>("it is packed by zip's method {}; only stored and deflated files are read",
                   member_.method);
    }
    if (is_deflated()) {
      const Buffer& all = inflated_.get([&] { return inflate(); });
      std::copy_n(all.get() + offset, out.size(), out.begin());
    } else if (std::ssize(out) == size()) {
      folder_->archive().read(folder_->address_of(member_), out);
      verify(out.data());
    } else if (member_.verified || size() > kMostVerifiedBytes) {
      folder_->archive().read(folder_->address_of(member_) + offset, out);
    } else {
      const Buffer all = stored();
      verify(all.get());
      std::copy_n(all.get() + offset, out.size(), out.begin());
    }
  }

  Buffer stored() const {
    const int64_t address = folder_->address_of(member_);
    Buffer bytes = heap().allocate(member_.stored_bytes);
    folder_->archive().read(address, {bytes.get(), static_cast<size_t>(member_.stored_bytes)});
    return bytes;
  }

  Buffer inflate() const {
    if (size() > kMostInflatedBytes) {
      fail<Damage>("its {} are over the limit of {} for a deflated file; unzip the archive",
                   bytes_text(size()), bytes_text(kMostInflatedBytes));
    }
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> context(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!context) throw std::bad_alloc();
    Buffer plain = heap().allocate(size());
    if (libdeflate_deflate_decompress(context.get(), stored().get(), member_.stored_bytes,
                                      plain.get(), size(), nullptr) != LIBDEFLATE_SUCCESS) {
      fail<Damage>("its deflated data is corrupt");
    }
    verify(plain.get());
    return plain;
  }

  void verify(const std::byte* all) const {
    if (libdeflate_crc32(0, all, size()) != member_.checksum) {
      fail<Damage>("it fails the zip archive's checksum");
    }
    member_.verified = true;
  }

  std::shared_ptr<const ZipFolder> folder_;
  std::string path_;
  const Member& member_;
  Lazy<Buffer> inflated_;
};

class GzipSource final : public ByteSource {
 public:
  explicit GzipSource(std::shared_ptr<const MemberSource> file) : file_(std::move(file)) {}

  std::string name() const override { return file_->name(); }
  int64_t size() const override { return kHeader.size() + file_->member_.stored_bytes + 8; }

  void read(int64_t offset, Room out) const override {
    const Member& member = file_->member_;
    if (member.encrypted) fail<Damage>("it is encrypted");
    const uint64_t trailer = static_cast<uint64_t>(member.bytes) << 32 | member.checksum;
    for (size_t count = 1; !out.empty(); out = out.subspan(count), offset += count, count = 1) {
      const int64_t at = offset - std::ssize(kHeader);
      if (at < 0) {
        out[0] = std::byte{kHeader[offset]};
      } else if (at >= member.stored_bytes) {
        out[0] = static_cast<std::byte>(trailer >> 8 * (at - member.stored_bytes));
      } else {
        count = std::min(std::ssize(out), member.stored_bytes - at);
        file_->folder_->archive().read(file_->folder_->address_of(member) + at, out.first(count));
      }
    }
  }

 private:
  static constexpr std::array<std::uint8_t, 10> kHeader{0x1f, 0x8b, Z_DEFLATED};

  std::shared_ptr<const MemberSource> file_;
};

SourcePtr ZipFolder::open(const Entry& entry) const {
  const auto found = members_.find(inside(entry.path));
  if (found == members_.end()) return nullptr;
  return std::make_shared<MemberSource>(shared_from_this(), entry.path, found->second);
}

}  // namespace

FolderPtr zip_folder(SourcePtr archive) { return std::make_shared<ZipFolder>(std::move(archive)); }

SourcePtr as_gzip(const SourcePtr& deflated) {
  return std::make_shared<GzipSource>(std::dynamic_pointer_cast<const MemberSource>(deflated));
}

bool is_inflated_in_memory(const ByteSource& source) {
  const auto* member = dynamic_cast<const MemberSource*>(&source);
  return member && member->is_deflated();
}

}  // namespace batchmill
