#include "containers/zarr/array.h"

#include <algorithm>
#include <charconv>

#include "core/host.h"
#include "core/text.h"

namespace batchmill::zarr {
namespace {

constexpr int64_t kMostCountedFiles = 100'000;
// Without a listing, this many of an array's files are asked for, at its two ends.
constexpr int64_t kMostProbes = 64;
constexpr int kProbesAtOnce = 16;
// Below this, the first block of zstd is most of a chunk.
constexpr int64_t kLeastBytesForHeads = 4 * codec::kZstdBlockBytes;

}  // namespace

Array::Array(std::string name, Place place, SourcePtr document, std::string document_key,
             Metadata metadata)
    : place_(std::move(place)),
      document_key_(std::move(document_key)),
      metadata_(std::move(metadata)) {
  origin = std::move(name);
  source = std::move(document);
  file_bytes = source->size();
  shape = metadata_.shape;
  type = metadata_.type;
  chunk = metadata_.chunk;
  filters = metadata_.filters;
  fill_value = metadata_.fill_value;
  storage_text = metadata_.storage_text();
  problem = metadata_.problem;
  if (!problem.empty()) return;
  index = chunk_index(*this);
  chunks_in_file = 1;
  for (const Sharding& sharding : metadata_.shardings) {
    chunks_in_file = std::min(chunks_in_file * sharding.entries, kGiB);
  }
  decodes_heads = metadata_.is_plain_zstd && !type.is_variable() &&
                  product(chunk) * type.size >= kLeastBytesForHeads;
}

ArrayPtr Array::as_one_row() const {
  Metadata row = metadata_;
  row.shape = row.file = row.chunk = row.strides = {1};
  for (Sharding& sharding : row.shardings) sharding.inner = sharding.strides = {1};
  row.was_scalar = true;
  return std::make_shared<const Array>(origin, place_, source, document_key_, std::move(row));
}

// Before its version 2.8, zarr-python could nest keys and not say so. All chunks would seem
// missing.
void Array::refuse_nested_key(std::string key) const {
  if (!metadata_.separator_is_assumed || shape.size() < 2 || source->remote()) return;
  std::ranges::replace(key, '.', '/');
  if (!place_.folder->open({place_.path + key})) return;
  fail<Damage>(R"(it lies at {}; add "dimension_separator": "/" to the array's .zarray)", key);
}

SourcePtr Array::open_file(const std::string& key, int64_t first_bytes) const {
  const std::string path = place_.path + key;
  if (SourcePtr file = first_bytes > 0 ? place_.folder->open_to_read(path, first_bytes)
                                       : place_.folder->open({path})) {
    return file;
  }
  refuse_nested_key(key);
  if (!source->remote() && !place_.folder->open({document_key_})) {
    fail<Damage>("the store was moved or deleted after it was opened");
  }
  const std::lock_guard lock(mutex_);
  if (!gaps_) return nullptr;
  const int64_t row = std::stoll(key.substr(key.find_first_of("0123456789"))) * metadata_.file[0];
  const auto gap = std::ranges::upper_bound(*gaps_, row, {}, &Range::end);
  if (gap != gaps_->end() && gap->begin <= row) return nullptr;
  fail<Damage>("its file is missing, and this array of a sparse matrix cannot read as zeros");
}

std::vector<SourcePtr> Array::require_readable() const {
  if (!problem.empty()) fail<FormatError>("{}: {}", origin, problem);
  return StoredArray::require_readable();
}

int64_t Array::file_count() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    count *= ceil_div(shape[axis], metadata_.file[axis]);
  }
  return count;
}

int64_t Array::listed_bytes(const std::string& path, int64_t enough) const {
  int64_t bytes = 0;
  std::vector<Folder::Entry> entries = place_.folder->list(path, Folder::Depth::OneLevel);
  for (int64_t seen = 0; !entries.empty() && bytes < enough && seen < kMostCountedFiles; ++seen) {
    const Folder::Entry entry = std::move(entries.back());
    entries.pop_back();
    if (entry.path.ends_with('/')) {
      std::ranges::move(place_.folder->list(entry.path, Folder::Depth::OneLevel),
                        std::back_inserter(entries));
    } else if (const SourcePtr file = place_.folder->open(entry)) {
      bytes = sum(bytes, file->size());
    }
  }
  return bytes;
}

int64_t Array::container_bytes(int64_t enough) const {
  if (enough <= file_bytes) return file_bytes;
  if (const std::lock_guard lock(mutex_); enough <= count_limit_) return counted_;
  int64_t bytes = 0;
  try {
    bytes = listed_bytes(place_.path, enough);
    if (bytes < enough) bytes = listed_bytes(place_.top, enough);
  } catch (const CannotList&) {
    // The file in the middle stands for all of the array's.
    Shape middle = shape;
    for (int64_t& index : middle) index /= 2;
    const SourcePtr file = place_.folder->open({place_.path + metadata_.key_of(middle)});
    const int64_t each = file ? std::min(file->size(), enough) : 0;
    bytes = std::max(kMiB, each * std::min(file_count(), ceil_div(enough, each + 1) * 2));
  }
  const std::lock_guard lock(mutex_);
  count_limit_ = enough;
  return counted_ = bytes;
}

// Of a flat array, sorted.
std::vector<int64_t> Array::numbers_of_files() const {
  const std::string first = place_.path + metadata_.key_of({0});
  const std::string stem = first.substr(0, first.size() - 1);
  std::vector<int64_t> numbers;
  for (const Folder::Entry& entry : place_.folder->list(stem, Folder::Depth::OneLevel)) {
    int64_t number = -1;
    std::from_chars(entry.path.data() + stem.size(), entry.path.data() + entry.path.size(), number);
    if (number >= 0 && number < file_count() && entry.path == stem + std::to_string(number)) {
      numbers.push_back(number);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::vector<Range> Array::rows_without_files() const {
  if (shape.size() != 1 || !index) return {};
  if (const std::lock_guard lock(mutex_); gaps_) return *gaps_;
  const int64_t files = file_count();
  const int64_t rows = metadata_.file[0];
  std::vector<Range> gaps;
  const auto add_gap = [&](int64_t begin, int64_t end) {
    if (begin == end) return;
    if (gaps.empty() || gaps.back().end < begin * rows) gaps.push_back({begin * rows});
    gaps.back().end = std::min(end * rows, shape[0]);
  };
  try {
    int64_t next = 0;
    for (const int64_t number : numbers_of_files())
      add_gap(std::exchange(next, number + 1), number);
    add_gap(next, files);
  } catch (const CannotList&) {
    const int64_t probes = std::min(files, kMostProbes);
    const auto number_of = [&](int64_t i) { return i < probes / 2 ? i : files - probes + i; };
    std::vector<char> exists(probes);
    parallel_for(probes, kProbesAtOnce, [&](int64_t i) {
      const std::string key = metadata_.key_of({number_of(i) * rows});
      exists[i] = place_.folder->open_to_read(place_.path + key, 1) ? 1 : 0;
    });
    for (int64_t i = 0; i < probes; ++i) {
      if (exists[i] == 0) add_gap(number_of(i), number_of(i) + 1);
    }
  }
  const std::lock_guard lock(mutex_);
  gaps_ = gaps;
  return gaps;
}

}  // namespace batchmill::zarr
