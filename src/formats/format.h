#pragma once

// This folder turns what a user names into one Table: open.cpp finds the inputs, picks each one's
// format, reads its table and unites the tables.
//
// A *source* is what the user gives: a path, glob, folder, URL or bytes. An *Input* is what formats
// are asked about: a whole folder, then each file, then all the files together. A *Format* knows
// its inputs, the options that it takes, and how to read them. A *part* is the table of one input
// or episode, before the tables are united.
//
// Read inputs.cpp next: it expands the sources (expand.h), tells each file's format (identify.h),
// and decides which of a folder's files are read. Then parts.h. The formats themselves are in
// cells/, tables/, arrays/, archives/ and files/.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "batchmill/inspect.h"
#include "formats/cells/entries.h"
#include "io/folder.h"

namespace batchmill {

struct Format;

namespace files {
struct Collection;
}  // namespace files

struct Input {
  std::string name;
  /// It is one of these three: a file, a folder or URL prefix, or all that the sources stand for.
  SourcePtr source;
  FolderPtr folder;
  std::vector<Input> files;

  /// A file's first bytes, up to 512.
  std::string head;
  /// Set if it is a container.
  std::optional<Node> root;
  /// Whether that is Zarr.
  bool is_store = false;
  /// Set for NumPy's files. It is the root too, unless the file is one sparse matrix.
  std::optional<Node> numpy;
  /// Whether the options say that it is a flat file of tokens.
  bool holds_tokens = false;
  /// Set for a folder or archive whose files are rows.
  std::shared_ptr<const files::Collection> collection;
  /// Null if it is of none.
  const Format* format = nullptr;
  bool remote = false;

  /// The number of the source that led to it, and that source's public name if it is a location.
  size_t source_number = 0;
  std::string location;
  /// Whether it was only met in a folder, and may be skipped if it is of no known format.
  bool incidental = false;
  /// Why it could not be found or examined, under `OnError::Keep`.
  std::optional<std::string> error;
  /// Why its rows may be wrong though it opens; empty if there is no such reason.
  std::string doubt;
};

/// An option of `open` that is an error for the formats which do not list it.
struct Option {
  std::string_view name;
  /// For that error: "plain HDF5 files".
  std::string_view is_for;
  bool (*is_given)(const OpenOptions& options);
};

struct Format {
  std::string name;
  std::vector<Option> options;
  std::function<bool(const Input&)> matches;
  /// Of a container it reads only the selected fields' metadata, names and categories.
  std::function<Table(const Input&, const OpenOptions&)> open;
  /// Set by the single-cell formats.
  std::function<cells::Entries(const Input&, const CellOptions&)> cell_entries;
  /// What `inspect` lists of an input that is no container.
  std::function<std::vector<StoredItem>(const Input&, const OpenOptions&)> items;
  /// For inputs that hold several splits: the one that `open_splits` means by a name, if any.
  std::function<std::optional<std::string>(const Input&, const std::string&)> split_named;
  /// What an input holds beside the table that `open` gave, as far as that is cheap to tell.
  std::function<std::vector<std::string>(const Input&, const OpenOptions&, const Table&)>
      other_fields;
  /// Whether the first input with rows settles the fields. If not, `unite_tables` aligns them.
  bool shares_fields = true;

  bool takes(std::string_view option) const;
};

/// The built-in formats, which format.cpp lists.
namespace cells {
Format mudata_format();
Format anndata_format();
Format loom_format();
Format tenx_format();
}  // namespace cells
Format table_format();
Format store_format();
std::vector<Format> archive_formats();

/// Adds a format that a host such as Python supplies, to be tried after the others.
void add_format(Format format);

/// The first format that matches; null if none does.
const Format* format_of(const Input& input);

/// Null if there is none of that name.
const Format* format_named(std::string_view name);

/// Throws the FormatError for a file of no known format.
[[noreturn]] void refuse_format(const Input& input);

/// Throws ValueError for an option that the input's format does not take.
void check_options(const Input& input, const OpenOptions& options);

}  // namespace batchmill
