#pragma once

// HDF5 as a container. libhdf5 parses the metadata, under one lock (library.h) and through a driver
// over ByteSource (driver.h) that never waits for a server while it holds the lock (misses.h).
//
// A dataset (dataset.h) tells src/chunked/ where its chunks lie, so values are read and decoded
// outside the lock. So are those of variable length, which lie in the file's *global heap*
// (heap_reads.h). What only libhdf5 can decode goes through `H5Dread`. editor.h writes files.

#include <memory>
#include <string>

#include "containers/hdf5/superblock.h"
#include "containers/node.h"

namespace batchmill::hdf5 {

class File;

Node open_root(const SourcePtr& source, bool allow_outside_links);

/// The same for a file that is known to open. It leaves libhdf5 alone until the node is used.
Node known_root(const SourcePtr& source, bool allow_outside_links);

/// Whether `root` is HDF5, and all that was opened of it so far lies in `source`.
bool lies_in(const Node& root, const SourcePtr& source);

/// A group of such a tree as the root of one of its own.
Node as_root(const Node& group);

/// A group, dataset or named type.
class Object final : public Node::Object {
 public:
  explicit Object(std::shared_ptr<File> file) : file_(std::move(file)) {}

  /// For a node that comes from `open_root`.
  static const Object& of(const Node& node) { return dynamic_cast<const Object&>(node.object()); }

  /// The file that holds it, and its path there through hard links.
  File& file() const { return *file_; }
  const std::string& hard_path() const { return hard_path_; }

  Kind kind() const override { return kind_; }
  std::string identity() const override;
  std::vector<std::string> names() const override;
  std::shared_ptr<const Node::Object> child(const std::string& name) const override;
  int links_followed() const override { return links_; }
  std::vector<std::string> attribute_names() const override;
  std::optional<Value> attribute(const std::string& name) const override;
  ArrayPtr array(std::string origin) const override;

 private:
  std::optional<Object> follow(const std::string& name) const;

  std::shared_ptr<File> file_;
  std::string hard_path_ = "/";
  Kind kind_ = Kind::Group;
  int links_ = 0;
};

}  // namespace batchmill::hdf5
