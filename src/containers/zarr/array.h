#pragma once

#include <optional>

#include "chunked/scalar_array.h"
#include "containers/zarr/metadata.h"
#include "io/folder.h"

namespace batchmill::zarr {

/// Where a group or array is. The paths are empty or end with a slash.
struct Place {
  FolderPtr folder;
  /// Of the store, and of the node itself.
  std::string top;
  std::string path;
};

class Array final : public StoredArray, public ScalarArray {
 public:
  /// `document` is the file that described it, and has the key `document_key`.
  Array(std::string name, Place place, SourcePtr document, std::string document_key,
        Metadata metadata);

  const Metadata& metadata() const { return metadata_; }

  /// The file with a key of `Metadata::key_of`. Null if there is none, as for a chunk that holds
  /// only the fill value. Throws Damage where it is certain that the file was lost. With
  /// `first_bytes`, it is opened as by `Folder::open_to_read`.
  SourcePtr open_file(const std::string& key, int64_t first_bytes) const;

  Identity identity() const override;
  std::vector<SourcePtr> require_readable() const override;
  ColumnPtr variable_column(Selection selection) const override;
  int64_t container_bytes(int64_t enough) const override;
  std::vector<Range> rows_without_files() const override;
  ArrayPtr as_one_row() const override;

 private:
  Identity present_identity() const;
  void refuse_nested_key(std::string key) const;
  int64_t file_count() const;
  std::vector<int64_t> numbers_of_files() const;
  int64_t listed_bytes(const std::string& path, int64_t enough) const;

  Place place_;
  std::string document_key_;
  Metadata metadata_;

  Lazy<Identity> identity_;
  mutable Mutex mutex_;
  /// The answer of `rows_without_files`, once it was asked for.
  mutable std::optional<std::vector<Range>> gaps_;
  /// The last count of the store's bytes, and how many would have been enough for it.
  mutable int64_t counted_ = 0;
  mutable int64_t count_limit_ = 0;
};

std::unique_ptr<ChunkIndex> chunk_index(const Array& array);

}  // namespace batchmill::zarr
