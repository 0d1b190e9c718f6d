#pragma once

#include <vector>

#include "core/column.h"
#include "io/file_list.h"

namespace batchmill::files {

/// Each row's file in a list, or `kNoFile`.
using RowFiles = std::vector<std::int32_t>;
using RowFilesPtr = std::shared_ptr<const RowFiles>;
inline constexpr std::int32_t kNoFile = -1;

/// A column whose rows are the bytes of files, as items of `field`. A row with no file is empty, or
/// a missing string; a dense field must have none. A shuffle reads `stretch_rows` neighbours at a
/// time. `skipped` has each row's bytes before its items, and is empty if there are none. Throws
/// FormatError for a file that cannot be read.
ColumnPtr file_column(Field field, std::string origin, FileListPtr files, RowFilesPtr rows,
                      int64_t stretch_rows = 1, std::vector<std::int32_t> skipped = {});

/// The field of a file's bytes.
inline Field bytes_field() { return {.kind = Kind::Ragged, .shape = {kRaggedAxis}}; }

/// A column of strings: the `part` of each row's path.
ColumnPtr path_column(std::string origin, FileListPtr files, RowFilesPtr rows,
                      std::function<std::string_view(std::string_view)> part);

/// Throws FormatError if it is a link that leads nowhere, or the like.
void require_readable(const FileList& files, int64_t file);

/// Counts the files of a collection that are in no row.
class PassedOver {
 public:
  void add(std::string_view path);
  /// Unless there are none, warns that so many files of `name` `are` something: "not images".
  void tell(const std::string& name, std::string_view are) const;

 private:
  int64_t count_ = 0;
  std::vector<std::string> examples_;
};

}  // namespace batchmill::files
