#include "formats/files/file_column.h"

#include <algorithm>
#include <deque>

#include "core/host.h"
#include "core/string_slots.h"
#include "core/text.h"
#include "dataset/base_columns.h"
#include "dataset/row_files.h"

namespace batchmill::files {
namespace {

// Each file costs a few system calls, however small it is.
constexpr int64_t kLeastWorkBytes = 8 * kKiB;

struct Wanted {
  int64_t file;
  int64_t offset;
  /// Its address counts only in an archive.
  ByteRange range;
  int64_t first_item;
  DType dtype;
  const Target* target;

  /// Where the bytes can be read as they are, or null.
  std::byte* destination() const {
    if (!target->takes_raw(dtype)) return nullptr;
    return target->rows.values.get() + first_item * item_size(dtype);
  }
  void put(const std::byte* bytes) const {
    target->put(first_item, bytes, dtype, range.size / item_size(dtype));
  }
};

// The members of a sample lie side by side, so one read serves all of its fields.
class FileCollector final : public ReadJob::Collector {
 public:
  explicit FileCollector(const FileList& files) : files_(files), archive_(files.archive()) {}

  const Target* keep(Target target) { return &targets_.emplace_back(std::move(target)); }
  void allow_reads_of(int64_t bytes) { allowed_bytes_ = std::max(allowed_bytes_, bytes); }
  void request(const Wanted& wanted) { wanted_.push_back(wanted); }

  void add_tasks(ReadJob& job) override {
    if (archive_) {
      job.watch(archive_);
      std::ranges::sort(wanted_, {}, [](const Wanted& one) { return one.range.address; });
    }
    const bool remote = files_.remote();
    const int64_t most = job.read_bytes() + (remote ? allowed_bytes_ : 0);
    for (std::span<const Wanted> rest = wanted_; !rest.empty();) {
      // Requests to a server should not wait for each other.
      size_t count = remote ? neighbours(rest, most) : 0;
      for (int64_t bytes = 0; !remote && count < rest.size() && bytes < most; ++count) {
        bytes += std::max(rest[count].range.size, kLeastWorkBytes);
      }
      job.add([this, own = rest.first(count), most](Scratch& scratch) { run(own, most, scratch); });
      rest = rest.subspan(count);
    }
  }

 private:
  // How many of the first are best fetched in one read of up to `most` bytes.
  size_t neighbours(std::span<const Wanted> wanted, int64_t most) const {
    if (!archive_) return 1;
    const int64_t gap = cheap_gap(*archive_);
    // A large local read that can go straight to its place is cheaper alone.
    const int64_t largest = archive_->remote() ? INT64_MAX : gap;
    if (wanted[0].range.size > largest) return 1;
    size_t count = 1;
    for (; count < wanted.size(); ++count) {
      const ByteRange& next = wanted[count].range;
      if (next.size > largest || next.address > wanted[count - 1].range.end() + gap ||
          next.end() - wanted[0].range.address > most) {
        break;
      }
    }
    return count;
  }

  void run(std::span<const Wanted> wanted, int64_t most, Scratch& scratch) const {
    if (archive_ && wanted.size() > 1) {
      std::vector<ByteRange> ranges;
      ranges.reserve(wanted.size());
      for (const Wanted& one : wanted) ranges.push_back(one.range);
      archive_->will_read(ranges);
    }
    for (size_t count = 0; !wanted.empty(); wanted = wanted.subspan(count)) {
      check_interrupt();
      count = neighbours(wanted, most);
      count == 1 ? read_one(wanted[0], scratch) : read_together(wanted.first(count), scratch);
      for (const Wanted& one : wanted.first(count)) {
        scratch.traffic += {.decoded = one.range.size, .used = one.range.size};
      }
    }
  }

  void read_one(const Wanted& one, Scratch& scratch) const {
    std::byte* const place = one.destination();
    const auto size = static_cast<size_t>(one.range.size);
    const auto out = place ? std::span(place, size) : scratch.stored.take(one.range.size);
    files_.read(one.file, one.offset, out);
    scratch.traffic.read += one.range.size;
    if (!place) one.put(out.data());
  }

  void read_together(std::span<const Wanted> wanted, Scratch& scratch) const {
    const int64_t begin = wanted[0].range.address;
    int64_t end = begin;
    for (const Wanted& one : wanted) end = std::max(end, one.range.end());
    const auto all = scratch.stored.take(end - begin);
    archive_->read(begin, all);
    scratch.traffic.read += end - begin;
    for (const Wanted& one : wanted) one.put(all.data() + (one.range.address - begin));
  }

  const FileList& files_;
  SourcePtr archive_;
  int64_t allowed_bytes_ = 0;
  std::deque<Target> targets_;
  std::vector<Wanted> wanted_;
};

class FileColumn final : public Column, public RowFileColumn {
 public:
  FileColumn(Field field, std::string origin, FileListPtr files, RowFilesPtr rows,
             int64_t stretch_rows, std::vector<std::int32_t> skipped)
      : Column(std::move(field), std::ssize(*rows), std::move(origin)),
        files_(std::move(files)),
        rows_(std::move(rows)),
        stretch_rows_(stretch_rows),
        skipped_(std::move(skipped)),
        element_bytes_(width_of(this->field()) * item_size(this->field().dtype)) {}

  Layout layout() const override {
    Layout layout{.chunk_rows = static_cast<double>(stretch_rows_), .remote = files_->remote()};
    layout.scratch_bytes = stretch_bytes();
    layout.notes = {files_->archive() ? "members of a tar archive; read in place on all threads"
                                      : "a file for each row; read on all threads"};
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), stretch_rows_, block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    for (const int64_t row : rows) *out++ = bytes_of(row) / std::max<int64_t>(1, element_bytes_);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    auto& collector = job.collector<FileCollector>(*files_);
    collector.allow_reads_of(stretch_bytes());
    const bool is_dense = field().kind == Kind::Dense;
    const Target* const items = collector.keep(is_dense ? target : target.for_elements());
    const int64_t width = width_of(field());
    for (const Run& run : runs) {
      for (int64_t row = run.row, slot = run.slot; row < run.row + run.count; ++row, ++slot) {
        const int64_t file = (*rows_)[row];
        const int64_t bytes = bytes_of(row);
        if (field().kind == Kind::String) {
          target.rows.sizes()[slot] = file == kNoFile ? Rows::kMissing : bytes;
        }
        if (bytes == 0) continue;
        const int64_t element = is_dense ? slot : target.rows.offsets()[slot];
        const ByteRange range{files_->address(file) + skipped(row), bytes};
        collector.request({file, skipped(row), range, element * width, field().dtype, items});
      }
    }
  }

  bool has_file_for_each_row() const override { return !files_->archive(); }

  RowSite site_of(int64_t row) const override {
    const int64_t file = (*rows_)[row];
    return {file == kNoFile ? origin() : files_->name_of(file), row};
  }

  Identity identity() const override {
    return Identity::of("files", files_->identity(), *rows_, skipped_);
  }

 private:
  int64_t skipped(int64_t row) const { return skipped_.empty() ? 0 : skipped_[row]; }

  int64_t stretch_bytes() const {
    return stretch_rows_ > 1 ? share(files_->archive()->size(), stretch_rows_, rows()) : 0;
  }

  int64_t bytes_of(int64_t row) const {
    const int64_t file = (*rows_)[row];
    return file == kNoFile ? 0 : files_->bytes(file) - skipped(row);
  }

  FileListPtr files_;
  RowFilesPtr rows_;
  int64_t stretch_rows_;
  std::vector<std::int32_t> skipped_;
  int64_t element_bytes_;
};

class PathColumn final : public MemoryColumn {
 public:
  PathColumn(std::string origin, FileListPtr files, RowFilesPtr rows,
             std::function<std::string_view(std::string_view)> part)
      : MemoryColumn({.kind = Kind::String}, std::ssize(*rows), std::move(origin)),
        files_(std::move(files)),
        rows_(std::move(rows)),
        part_(std::move(part)) {}

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    for (const int64_t row : rows) *out++ = std::ssize(text_of(row));
  }

 private:
  std::string_view text_of(int64_t row) const { return part_(files_->path((*rows_)[row])); }

  void copy(const Run& run, const Target& target) const override {
    for (int64_t i = 0; i < run.count; ++i) {
      StringWriter(field(), target.rows, run.slot + i).add(text_of(run.row + i));
    }
  }

  FileListPtr files_;
  RowFilesPtr rows_;
  std::function<std::string_view(std::string_view)> part_;
};

}  // namespace

ColumnPtr file_column(Field field, std::string origin, FileListPtr files, RowFilesPtr rows,
                      int64_t stretch_rows, std::vector<std::int32_t> skipped) {
  for (const int64_t file : *rows) {
    if (file != kNoFile) require_readable(*files, file);
  }
  return std::make_shared<FileColumn>(std::move(field), std::move(origin), std::move(files),
                                      std::move(rows), stretch_rows, std::move(skipped));
}

ColumnPtr path_column(std::string origin, FileListPtr files, RowFilesPtr rows,
                      std::function<std::string_view(std::string_view)> part) {
  return std::make_shared<PathColumn>(std::move(origin), std::move(files), std::move(rows),
                                      std::move(part));
}

void require_readable(const FileList& files, int64_t file) {
  if (files.bytes(file) != FileList::kUnreadable) return;
  fail<FormatError>("{}: it is a link that leads nowhere, or is not stored as a plain file",
                    files.name_of(file));
}

void PassedOver::add(std::string_view path) {
  if (++count_ <= 3) examples_.push_back(printable(path));
}

void PassedOver::tell(const std::string& name, std::string_view are) const {
  if (count_ == 0) return;
  warn(fmt::format("{}: passed over {} {} {}: {}{}", name, count_text(count_),
                   count_ == 1 ? "file that is" : "files that are", are, join(examples_),
                   count_ > std::ssize(examples_) ? " and more" : ""));
}

}  // namespace batchmill::files
