#pragma once

// A container is a file or store that holds a tree of named arrays with attributes, as HDF5 does.
// Formats read that tree through `Node`, and never learn which container it is.
//
// A container implements `Node::Object`, which knows one group or array and nothing of paths. Node
// adds what all have in common: paths, the names in errors, typed attributes, and the sharing of
// arrays. Read chunked/stored_array.h next, for how an array becomes a column.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "batchmill/batch.h"
#include "chunked/stored_array.h"

namespace batchmill {

/// Bounds on what a file may ask of us, far above what real files need. The depth is that of
/// groups, of types, and of the links along one path.
inline constexpr int kMostDepth = 64;
inline constexpr int64_t kMostFields = 100'000;

/// A group or an array. It is cheap to copy, and its errors name the file and the path.
class Node {
 public:
  /// Its methods are those of Node, are safe on any thread, and throw Damage, which Node names.
  class Object {
   public:
    enum class Kind : std::uint8_t { Group, Array, Other };

    virtual ~Object() = default;
    virtual Kind kind() const = 0;
    virtual std::string identity() const = 0;
    /// These two are asked only of a group. A child that does not exist is null.
    virtual std::vector<std::string> names() const = 0;
    virtual std::shared_ptr<const Object> child(const std::string& name) const = 0;
    /// How many links `child` followed to get here.
    virtual int links_followed() const { return 0; }
    virtual std::vector<std::string> attribute_names() const = 0;
    virtual std::optional<Value> attribute(const std::string& name) const = 0;
    /// Asked only of an array.
    virtual ArrayPtr array(std::string origin) const = 0;
  };

  Node(std::string file_name, std::shared_ptr<const Object> root);

  const Object& object() const { return *object_; }
  bool is_group() const { return object_->kind() == Object::Kind::Group; }
  bool is_array() const { return object_->kind() == Object::Kind::Array; }

  /// The path by which it was reached, without the leading slash.
  const std::string& path() const { return path_; }
  /// "atlas.h5ad: obs/donor".
  std::string origin() const;

  /// Equal for all paths to one object.
  std::string identity() const;

  /// A group's children, in the order of creation where the file keeps that, and else by name.
  std::vector<std::string> names() const;

  /// The node at a relative path, or nothing if a name on the way does not exist. Throws
  /// FormatError for a link that exists and cannot be followed.
  std::optional<Node> find(std::string_view path) const;

  /// Like `find`, but a missing node is a FormatError too.
  Node operator[](std::string_view path) const;

  /// All columns over one path share it, and so decode a chunk once. Throws FormatError for a
  /// group.
  ArrayPtr array() const;

  /// The paths of the arrays in this node's tree that something, such as a column, still holds.
  std::vector<std::string> arrays_in_use() const;

  /// Sorted.
  std::vector<std::string> attribute_names() const;

  /// An Array or Strings; a scalar has an empty shape. Throws FormatError for other types.
  std::optional<Value> attribute(const std::string& name) const;

  /// These throw FormatError for an attribute of another type. An empty one is of any type.
  std::optional<std::string> text_attribute(const std::string& name) const;
  std::optional<std::vector<std::string>> texts_attribute(const std::string& name) const;
  std::optional<Shape> integers_attribute(const std::string& name) const;

 private:
  struct Tree;

  std::shared_ptr<Tree> tree_;
  std::shared_ptr<const Object> object_;
  std::string path_;
};

/// The names along a path, without the empty ones and ".".
std::vector<std::string> names_in_path(std::string_view path);

inline ColumnPtr column_of(const Node& node, Selection selection = {}) {
  return column_of(node.array(), std::move(selection));
}

}  // namespace batchmill
