#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "batchmill/array.h"

namespace batchmill {

/// Sparse rows. In a batch the indices of each row are sorted and unique, and `indices` and
/// `indptr` are both int32, or both int64 where int32 is too small.
struct Csr {
  Array data;
  Array indices;
  Array indptr;
  std::int64_t columns = 0;
};

/// Rows of differing length: row i is `values[offsets[i] : offsets[i + 1]]`. Offsets are int64.
struct Ragged {
  Array values;
  Array offsets;
  /// Set if rows vary along two axes: the int64 height and width of each, with the shape (rows, 2).
  /// A row's values are then its cells in C order.
  std::optional<Array> shapes;
};

/// Strings laid out like `Ragged`. The bytes are the file's, so they may not be UTF-8.
struct Strings {
  Array bytes;
  Array offsets;
  /// One bool a string, if any string is missing.
  std::optional<Array> missing;
  /// The number of rows, and further axes where each row is an array of strings.
  Shape shape;
  /// As `Field::binary`.
  bool binary = false;

  static Strings copy_of(const std::vector<std::string>& strings);
  std::int64_t size() const { return offsets.size() - 1; }
  std::string_view operator[](std::int64_t index) const;
};

/// One field of a batch. The integer is for figures about the whole batch.
using Value = std::variant<Array, Csr, Ragged, Strings, std::int64_t>;

/// Some rows of a dataset. A batch that the caller keeps never changes.
struct Batch {
  /// The row numbers in the dataset, as int64.
  Array rows;
  std::vector<std::pair<std::string, Value>> fields;
  /// The true lengths of each padded or packed field, as int64: two a row where two axes vary.
  std::map<std::string, Array> lengths;

  /// The number of rows.
  std::int64_t size() const { return rows.size(); }

  /// These throw KeyError for an unknown name, and TypeError for a field in another form.
  const Value& operator[](std::string_view name) const;
  const Array& array(std::string_view name) const;
  const Csr& csr(std::string_view name) const;
  const Ragged& ragged(std::string_view name) const;
  const Strings& strings(std::string_view name) const;
};

/// The form in which sparse fields are handed out.
enum class SparseOutput : std::uint8_t { Dense, Csr };

}  // namespace batchmill
