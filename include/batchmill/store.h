#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/error.h"
#include "batchmill/stored_value.h"

namespace batchmill {

class StoreFile;

/// A group of an HDF5 file, to read and write arrays and attributes in the layout that Keras uses.
///
/// Copies and subgroups share the file, and any thread may use them. A write that throws has
/// changed nothing. When the last of them is destroyed the file is closed, or discarded if an
/// exception is passing. A forked child cannot write to a file that its parent opened.
class Store {
 public:
  enum class Mode : std::uint8_t {
    Read,
    /// A new file, which takes the place of the old one at `close` and not before.
    Write,
    /// Changes the file in place, and creates it if it is missing.
    Append,
  };

  enum class Entry : std::uint8_t { Missing, Array, Group };

  static Store open(const std::string& path, Mode mode);
  static Store in_memory();

  /// Works on a copy of the bytes of an HDF5 file.
  static Store from_bytes(std::span<const std::byte> image, Mode mode = Mode::Append);

  /// The group's path in the file, without the leading slash.
  const std::string& path() const { return path_; }
  bool read_only() const;

  /// The arrays and groups directly in this group.
  std::vector<std::string> names() const;

  /// Here and below, `name` may lead through subgroups, as in "dense/kernel".
  Entry entry(const std::string& name) const;

  /// These throw KeyError unless `name` is an array or a group in turn.
  StoredValue array(const std::string& name) const;
  Store group(const std::string& name) const;

  /// These create missing groups on the way, and remove an attribute of the same name. They throw
  /// KeyError if an array or group has that name.
  void write_array(const std::string& name, const StoredValue& value);
  Store create_group(const std::string& name);

  /// The names in the file, so a split list is there as its parts.
  std::vector<std::string> attribute_names() const;
  std::optional<StoredValue> attribute(const std::string& name) const;

  /// The list that is stored as the attributes `name0`, `name1` and so on.
  std::optional<StoredValue> split_list(const std::string& name) const;

  /// Sets an attribute, splitting a list of over 64,512 bytes. Throws KeyError if an array or group
  /// has that name, and ValueError if one item of the list is over that size.
  void write_attribute(const std::string& name, const StoredValue& value);

  /// Sets exactly one attribute, or removes it, whatever else has its name.
  void replace_attribute(const std::string& name, const std::optional<StoredValue>& value);

  /// The whole file as it stands. For a store in memory this also works after `close`.
  std::vector<std::byte> to_bytes() const;

  /// Waits until the disk holds what was written.
  void flush();

  /// Flushes and closes the file, for all its groups. In Write mode it then replaces the old file,
  /// unless a write has failed with a WriteError: then this throws, and the old file stays.
  void close();

  /// Closes the file. In Write mode the old one stays.
  void discard();

 private:
  Store(std::shared_ptr<StoreFile> file, std::string path);

  std::shared_ptr<StoreFile> file_;
  std::string path_;
};

}  // namespace batchmill
