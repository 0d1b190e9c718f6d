#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "batchmill/batch.h"
#include "batchmill/byte_source.h"

namespace batchmill::hdf5 {

class File;
class StoredArray;

/// Whether the source has HDF5's signature, at its start or behind a user block.
bool has_signature(const ByteSource& source);

/// A group, dataset or named type. It is cheap to copy, and its errors name the file and the path.
class Node {
 public:
  static Node open_root(SourcePtr source, bool allow_outside_links);

  /// The path by which it was reached, without the leading slash.
  const std::string& path() const { return path_; }
  /// "atlas.h5ad: obs/donor".
  std::string origin() const;

  bool is_group() const { return kind_ == Kind::Group; }
  bool is_array() const { return kind_ == Kind::Array; }

  /// Equal for all paths to one object.
  std::string identity() const;

  /// A group's links, in the order of creation where the file keeps that, and else by name.
  std::vector<std::string> names() const;

  /// The node at a relative path, or nothing if a link on the way does not exist. Throws
  /// FormatError for a link that exists and cannot be followed.
  std::optional<Node> find(std::string_view path) const;

  /// Like `find`, but a missing node is a FormatError too.
  Node operator[](std::string_view path) const;

  /// Throws FormatError for a group.
  std::shared_ptr<const StoredArray> array() const;

  std::vector<std::string> attribute_names() const;

  /// An Array or Strings; a scalar has an empty shape. Throws FormatError for other types.
  std::optional<Value> attribute(const std::string& name) const;

  /// These throw FormatError for an attribute of another type. An empty one is of any type.
  std::optional<std::string> text_attribute(const std::string& name) const;
  std::optional<std::vector<std::string>> texts_attribute(const std::string& name) const;
  std::optional<Shape> integers_attribute(const std::string& name) const;

  /// For this folder: the file that holds the object, and its path there through hard links.
  File& file() const { return *file_; }
  const std::string& hard_path() const { return hard_path_; }

 private:
  enum class Kind : std::uint8_t { Group, Array, Other };

  Node() = default;
  std::optional<Node> walk(std::string_view path, int& links_left) const;
  std::optional<Node> follow(const std::string& name, int& links_left) const;

  std::shared_ptr<File> file_;
  std::string hard_path_ = "/";
  std::string file_name_;
  std::string path_;
  Kind kind_ = Kind::Group;
};

}  // namespace batchmill::hdf5
