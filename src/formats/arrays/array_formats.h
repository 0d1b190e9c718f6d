#pragma once

// Files of plain arrays: NumPy's and SciPy's sparse matrices (numpy_formats.cpp), and tokens
// (token_formats.cpp), which are cut into rows by Megatron's index or by the options.
//
// With Matrix Market and Parquet, these are the formats that often lie beside other data. Each is a
// *family*, and precedence.cpp says which one is read of a folder. A *companion* is a file that
// only goes with another: the .bin of an index, or the barcodes of a matrix.

#include <functional>
#include <string_view>
#include <vector>

#include "formats/format.h"
#include "io/archives/unpack.h"

namespace batchmill {

Format numpy_format();
Format scipy_format();
Format megatron_format();
Format flat_tokens_format();

/// Whether the options say so of a file whose head has been read. Nothing in such a file does.
bool holds_flat_tokens(const Input& input, const OpenOptions& options);

/// Sets `holds_tokens`, `numpy` and `root` where they apply to a file whose head has been read.
void open_arrays(Input& input, const OpenOptions& options);

/// `head` is the start of a file. That of a tar is a name, which may be anything.
inline bool is_megatron(std::string_view head) {
  return head.starts_with("MMIDIDX") && !is_tar(head);
}
inline bool is_parquet(std::string_view head) { return head.starts_with("PAR1") && !is_tar(head); }

/// The table of a format that has one field. Throws KeyError if `fields` names another.
Table table_of_one(NamedColumn column, const Input& input, const OpenOptions& options);

/// For `Format::items`: the fields that opening it gives.
std::vector<StoredItem> items_by_opening(const Input& input, const OpenOptions& options);
StoredItem item_of(const NamedColumn& named);

/// Of the identified files that one source led to, takes out those that only go with another file,
/// and a folder's files of these formats if other data comes first. `holds_data` is asked about the
/// files of no such format.
void settle_precedence(std::vector<Input>& inputs,
                       const std::function<bool(const Input&)>& holds_data);

/// The Matrix Market file or Megatron index that `prefix` is the start of; null if there is none.
SourcePtr file_of_prefix(const std::string& prefix, const RemoteOptions& options);

}  // namespace batchmill
