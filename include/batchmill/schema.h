#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "batchmill/array.h"

namespace batchmill {

enum class Kind : std::uint8_t { Dense, Sparse, Ragged, String };

/// "dense", "sparse", "ragged" or "string".
std::string_view kind_name(Kind kind);

/// The value behind a categorical code.
using Label = std::variant<std::string, std::int64_t, double, bool>;

std::string label_text(const Label& label);

/// Marks an axis of `Field::shape` whose length differs from row to row.
inline constexpr std::int64_t kRaggedAxis = -1;

/// The type of one column.
struct Field {
  std::string name;
  Kind kind = Kind::Dense;
  /// UInt8 for strings, and Int64 for the codes of a categorical.
  DType dtype = DType::UInt8;
  /// The shape of one row. That of a ragged field starts with `kRaggedAxis`.
  Shape shape;
  /// Set for a categorical: code i means `(*categories)[i]`, and -1 means missing.
  std::shared_ptr<const std::vector<Label>> categories;
  /// Whether the categories have a meaningful order.
  bool ordered = false;
  /// The names along a row, where the file has them: genes, for instance.
  std::shared_ptr<const std::vector<std::string>> columns;
  /// The names and values of an HDF5 enum.
  std::vector<std::pair<std::string, std::int64_t>> enum_values;
  /// Whether a string field was stored as fixed-length bytes.
  bool fixed_length = false;
  /// Whether a string field holds bytes that are not meant as text.
  bool binary = false;
};

/// A short description, such as "sparse float32 (20000)".
std::string type_text(const Field& field);

/// The fields of a dataset, in order.
class Schema {
 public:
  Schema() = default;
  explicit Schema(std::vector<Field> fields);

  /// Throws KeyError, which suggests the nearest name.
  std::size_t index_of(std::string_view name) const;
  const Field& operator[](std::string_view name) const { return fields_[index_of(name)]; }
  bool contains(std::string_view name) const;

  std::vector<std::string> names() const;
  const std::vector<Field>& fields() const { return fields_; }
  std::size_t size() const { return fields_.size(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  const Field* find(std::string_view name) const;

  std::vector<Field> fields_;
  /// The indices of the fields, in the order of their names.
  std::vector<std::size_t> by_name_;
};

}  // namespace batchmill
