#include "io/archives/tar_list.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <new>
#include <unordered_map>

#include "core/host.h"
#include "core/text.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kBlockBytes = 512;
constexpr int64_t kLocalWindow = 4 * kKiB;
constexpr int64_t kLeastRemoteWindow = 64 * kKiB;
constexpr int64_t kMostRemoteWindow = 4 * kMiB;
// Fetching a smaller file is quicker than a new request behind it.
constexpr int64_t kLeastSkippedBytes = 2 * kMiB;
constexpr int kMostLinksInRow = 16;

// Unlike an ArchiveStream it tells where files lie, and reads as little of them as pays.
class HeaderReader {
 public:
  explicit HeaderReader(const ByteSource& source)
      : source_(source), handle_(archive_read_new(), archive_read_free) {
    if (!handle_) throw std::bad_alloc();
    archive_read_support_format_tar(handle_.get());
    archive_read_set_format_option(handle_.get(), "tar", "read_concatenated_archives", "1");
    const auto fill = [](archive*, void* context, const void** bytes) -> la_ssize_t {
      auto& self = *static_cast<HeaderReader*>(context);
      const int64_t count = self.refill();
      *bytes = self.window_.data();
      return count;
    };
    const auto skip = [](archive*, void* context, la_int64_t wanted) -> la_int64_t {
      auto& self = *static_cast<HeaderReader*>(context);
      const int64_t count = std::min<int64_t>(wanted, self.source_.size() - self.offset_);
      self.offset_ += count;
      return count;
    };
    check(archive_read_open2(handle_.get(), this, nullptr, fill, skip, nullptr));
  }
  HeaderReader(const HeaderReader&) = delete;
  HeaderReader& operator=(const HeaderReader&) = delete;
  ~HeaderReader() = default;

  // Null at the end.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    // A name that the locale cannot show gives a warning, and comes as it is stored.
    if (status != ARCHIVE_WARN) check(status);
    last_file_bytes_ = archive_entry_size(entry);
    return entry;
  }

  // Right after `next`, that of the file's bytes.
  int64_t address() const { return archive_filter_bytes(handle_.get(), 0); }

  void read(std::span<char> out) {
    if (!out.empty()) check(archive_read_data(handle_.get(), out.data(), out.size()));
  }

 private:
  int64_t refill() noexcept try {
    int64_t wanted = kLocalWindow;
    if (source_.remote()) {
      const int64_t grown = last_file_bytes_ < kLeastSkippedBytes ? 16 * std::ssize(window_) : 0;
      wanted = std::clamp(grown, kLeastRemoteWindow, kMostRemoteWindow);
    }
    window_.resize(std::min(wanted, source_.size() - offset_));
    if (!window_.empty()) source_.read(offset_, window_);
    offset_ += std::ssize(window_);
    return std::ssize(window_);
  } catch (...) {
    failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }

  void check(int64_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= 0) return;
    const char* reason = archive_error_string(handle_.get());
    fail<Damage>("the archive is damaged or cut short near byte {}: {}", address(),
                 printable(reason ? reason : "it ends early"));
  }

  const ByteSource& source_;
  std::vector<std::byte> window_;
  int64_t offset_ = 0;
  int64_t last_file_bytes_ = 0;
  // What the source threw, which cannot pass through C code.
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

std::string_view plain_path(const char* stored) {
  std::string_view path = stored ? stored : "";
  while (path.starts_with("./") || path.starts_with('/')) path.remove_prefix(path.find('/') + 1);
  return path;
}

// The path of the file that an entry links to; unset if it is no link.
std::optional<std::string> target_of(archive_entry* entry, std::string_view path) {
  if (const char* hard = archive_entry_hardlink(entry)) return std::string(plain_path(hard));
  if (archive_entry_filetype(entry) != AE_IFLNK) return std::nullopt;
  const char* soft = archive_entry_symlink(entry);
  return (fs::path(path).parent_path() / (soft ? soft : "")).lexically_normal();
}

class TarFiles final : public FileList {
 public:
  TarFiles(SourcePtr archive, std::string name)
      : FileList(std::move(name)), archive_(std::move(archive)) {}

  // Returns where the last entry ends; unset if the visitor stopped.
  std::optional<int64_t> walk(const TarVisitor& visitor) {
    HeaderReader reader(*archive_);
    std::map<int64_t, std::string> links;
    std::string head;
    int64_t end = 0;
    while (archive_entry* entry = reader.next()) {
      check_interrupt();
      const std::string_view path = plain_path(archive_entry_pathname(entry));
      std::optional<std::string> target = target_of(entry, path);
      const int64_t address = end = reader.address();
      if (!target && archive_entry_filetype(entry) != AE_IFREG) continue;
      const bool is_plain = !target && archive_entry_sparse_count(entry) == 0;
      const int64_t bytes = is_plain ? archive_entry_size(entry) : kUnreadable;
      const int64_t present = std::min(bytes, archive_->size() - address);
      head.resize(std::clamp<int64_t>(present, 0, visitor.head_bytes(path)));
      reader.read(head);
      if (!visitor.visit(path, head)) return std::nullopt;
      if (present < bytes) {
        fail<Damage>("the archive is cut short: it has {} of the {} bytes of {}",
                     count_text(present), count_text(bytes), printable(path));
      }
      if (target) links.emplace(size(), *std::move(target));
      add(path, bytes);
      members_.push_back({address, std::ssize(heads_), std::ssize(head)});
      heads_ += head;
      end += ceil_div(std::max<int64_t>(bytes, 0), kBlockBytes) * kBlockBytes;
    }
    archive_->check_unchanged();
    trim();
    members_.shrink_to_fit();
    follow(links);
    return end;
  }

  std::string name_of(int64_t file) const override { return name() + ": " + printable(path(file)); }

  void read(int64_t file, int64_t offset, std::span<std::byte> out) const override {
    const Member& member = members_[file];
    if (offset + std::ssize(out) > member.head_bytes) {
      return archive_->read(member.address + offset, out);
    }
    std::ranges::copy(std::as_bytes(std::span(heads_).subspan(member.head + offset, out.size())),
                      out.begin());
  }

  bool remote() const override { return archive_->remote(); }
  Identity identity() const override { return Identity::of("tar", archive_); }
  SourcePtr archive() const override { return archive_; }
  int64_t address(int64_t file) const override { return members_[file].address; }

 private:
  struct Member {
    int64_t address;
    /// Its part of `heads_`.
    int64_t head : 48;
    int64_t head_bytes : 16;
  };

  void follow(const std::map<int64_t, std::string>& links) {
    if (links.empty()) return;
    std::unordered_map<std::string_view, int64_t> by_path;
    for (int64_t file = 0; file < size(); ++file) by_path[path(file)] = file;
    for (const auto& [link, first_target] : links) {
      auto found = by_path.find(first_target);
      for (int hop = 0; hop < kMostLinksInRow && found != by_path.end(); ++hop) {
        if (!links.contains(found->second)) break;
        found = by_path.find(links.at(found->second));
      }
      if (found == by_path.end()) continue;
      members_[link] = members_[found->second];
      set_bytes(link, bytes(found->second));
    }
  }

  SourcePtr archive_;
  std::vector<Member> members_;
  std::string heads_;
};

}  // namespace

TarList list_tar_files(const SourcePtr& archive, std::string name, const TarVisitor& visitor) {
  const auto files = std::make_shared<TarFiles>(archive, std::move(name));
  const std::optional<int64_t> end = files->walk(visitor);
  if (!end) return {};
  return {files, archive->size() - *end >= kBlockBytes};
}

}  // namespace batchmill
