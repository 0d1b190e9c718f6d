#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "batchmill/annotations.h"
#include "batchmill/byte_source.h"
#include "batchmill/cells.h"
#include "batchmill/dataset.h"
#include "batchmill/disk_cache.h"

namespace batchmill {

/// A path, glob or folder, or bytes from anywhere else.
using Source = std::variant<std::string, SourcePtr>;

/// Python's `start:stop:step`.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

/// What to keep of one axis. An index drops the axis.
using AxisSlice = std::variant<Slice, std::int64_t>;

/// A ragged field that is stored as two arrays.
struct RaggedParts {
  enum class Form : std::uint8_t {
    /// The rows lie end to end in `values`. `bounds` has one more offset than there are rows, or
    /// else each row's start, end or length.
    Offsets,
    Starts,
    Ends,
    Lengths,
    /// `values` has a padded row for each row, and `bounds` their true lengths.
    Padded,
  };

  std::string values;
  std::string bounds;
  Form form = Form::Offsets;
};

/// The arrays that tell where the episodes lie in flat arrays.
struct EpisodeEdges {
  enum class Form : std::uint8_t {
    /// One number an episode: the row behind its last, or its first row.
    Ends,
    Starts,
    /// One value a row. An episode ends where the value changes.
    Ids,
    /// One flag a row, set on an episode's last.
    Done,
  };

  Form form = Form::Ends;
  /// From the group that holds the fields, or else from the root. Only `Done` takes several, and
  /// then any of their flags ends an episode.
  std::vector<std::string> paths;
};

/// What to do where the fields of a file or episode differ in length.
enum class UnequalLengths : std::uint8_t { Error, Shortest };

/// The axis of an array that counts rows; a negative one counts from the last. Unset, the array has
/// none, and is the value of every row of its group. A group of only such arrays is one row.
using RowAxis = std::optional<std::int64_t>;

/// What one of several sources needs to fit the others.
struct SourceOptions {
  /// These take the place of those in `OpenOptions::cells`.
  std::optional<std::string> gene_column;
  std::optional<std::string> modality;
  std::optional<std::string> genome;
  /// (old, new) names of fields or groups; `OpenOptions::fields` goes by the new ones. A field that
  /// had such a new name is left out.
  std::vector<std::pair<std::string, std::string>> rename;
};

/// An option that does not apply to a file's format is an error.
struct OpenOptions {
  /// Paths in the file, without the leading slash; a group's name selects all below it. Unset
  /// means the format's default. Fields that are not selected are never read or checked.
  std::optional<std::vector<std::string>> fields;
  /// For archives: "train" or "test".
  std::optional<std::string> split;
  /// For AnnData and the other single-cell formats.
  CellOptions cells;
  /// Whether links, virtual datasets and external storage may leave the folder of their file.
  bool allow_outside_links = false;
  /// For plain HDF5: the group that holds the fields, or a pattern such as "data/demo_*", whose
  /// matches are concatenated in natural order.
  std::optional<std::string> group;
  /// For plain HDF5: fields to make, by name. They stand in for their parts in a default selection.
  std::map<std::string, RaggedParts> ragged;
  /// For plain HDF5: what to keep of each row of a field. Chunks that hold none of it are not read.
  std::map<std::string, std::vector<AxisSlice>> slices;
  /// For S3 and Google Cloud Storage: agrees to pay where a bucket charges its readers.
  bool requester_pays = false;
  /// Keeps what is learned about each single-cell HDF5 file, so that it opens at once next time.
  std::optional<DiskCache> disk_cache;
  /// For a flat file of tokens: their integer type, and the bytes before the first.
  std::optional<DType> dtype;
  std::int64_t header_bytes = 0;
  /// It takes one of these too: the tokens in each row, or the token that ends each row.
  std::optional<std::int64_t> sequence_length;
  std::optional<std::int64_t> separator;
  /// The result has these fields, unless `fields` is set, with these dtypes, genes and category
  /// codes. Genes that a file lacks read as zero, with a warning; it is an error if it has none.
  std::optional<Schema> like;
  UnseenLabel unseen = UnseenLabel::Error;
  /// By a source's place in the list. `open_splits` counts on from one split to the next.
  std::map<std::size_t, SourceOptions> per_source;
  /// The rest is for plain HDF5 and Zarr. In place of `group`: several, in this order.
  std::optional<std::vector<std::string>> groups;
  UnequalLengths lengths = UnequalLengths::Error;
  std::optional<EpisodeEdges> episodes;
  /// Adds a categorical field of this name that tells each row's episode.
  std::optional<std::string> episode_field;
  /// Attributes of each episode or file, to add as fields. "obs/camera" is `camera` of `obs`.
  std::vector<std::string> attribute_fields;
  RowAxis row_axis = 0;
  /// In place of `row_axis`, for these fields or groups of fields.
  std::map<std::string, RowAxis> row_axes;
  /// Whether to apply `scale_factor`, `add_offset`, `_FillValue` and `missing_value`, as xarray
  /// does. Unset, values stay raw, and a field with a scale or an offset gives a warning.
  std::optional<bool> mask_and_scale;
};

/// Opens files as one dataset, telling each one's format by its content. A list is read in its
/// order, and a glob or folder in natural order.
Dataset open(const std::vector<Source>& sources, const OpenOptions& options = {});
Dataset open(const std::string& source, const OpenOptions& options = {});

/// Opens the files of each split, in the order given, as datasets with one schema and one set of
/// category codes.
std::vector<std::pair<std::string, Dataset>> open_splits(
    const std::vector<std::pair<std::string, std::vector<Source>>>& splits,
    const OpenOptions& options = {});

}  // namespace batchmill
