#pragma once

#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "batchmill/batchmill.h"
#include "core/base.h"

namespace batchmill {

/// It is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "batchmill-XXXXXX") {
    if (!mkdtemp(path_.data())) fail<Error>("cannot make {}", path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

inline std::vector<int64_t> numbers_below(int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// A dataset in memory whose field "n" is the row number.
inline Dataset numbered(int64_t rows) {
  return from_arrays({{"n", Array::copy_of(numbers_below(rows))}});
}

template <class T>
std::vector<T> values_of(const Array& array) {
  const auto values = array.values<T>();
  return {values.begin(), values.end()};
}

template <class T>
std::vector<T> values_of(const Batch& batch, std::string_view field) {
  return values_of<T>(batch.array(field));
}

/// A file in memory that holds a copy of the bytes.
inline SourcePtr text_source(std::string_view bytes, const std::string& name) {
  const Array copy = Array::copy_of(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
  return memory_source(copy.data, copy.size(), name);
}

inline std::string contents_of(const ByteSource& source) {
  std::string bytes(source.size(), '?');
  source.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace batchmill
