#pragma once

// This folder holds what all others share: types, memory, errors, random numbers, and Column.
//
// A Column is one field's rows. `read` reads nothing: it takes *runs* of rows, each with the
// *slots* that it fills in a Target (rows.h), and adds tasks to a ReadJob (read_job.h), which
// someone else runs. A *block* (blocks.h) is a stretch of rows that is cheap to read whole.
//
// Columns over files are in src/chunked/, and those over other columns in src/dataset/.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "batchmill/schema.h"
#include "core/blocks.h"
#include "core/identity.h"
#include "core/read_job.h"
#include "core/rows.h"

namespace batchmill {

/// What it costs to read a column, from metadata alone.
struct Layout {
  /// The mean rows that have to be decoded together, as those of a chunk do; 1 if none have to.
  double chunk_rows = 1;
  /// Whether a row can lie across two chunks, so that each block decodes an extra one.
  bool straddles = false;
  /// The scratch that one task needs.
  int64_t scratch_bytes = 0;
  /// The mean bytes a row that a read takes from its job's memory, besides the target.
  double staging_bytes = 0;
  /// Whether reading is only a copy.
  bool in_memory = false;
  bool remote = false;
  /// Whether it is stored by columns, so that its rows' lengths take a pass over its values.
  bool transposed = false;
  /// Whether it claims more rows than a file of its size could hold, which costs a file nothing.
  bool implausible = false;
  /// Whether its categories or enum members only name the integers that are stored, so that states
  /// ignore them and a concat may drop them.
  bool named_integers = false;
  /// Tells apart views of the same size over the same data. It never depends on a path.
  uint64_t view_key = 0;
  /// How the values are stored and read, for people.
  std::vector<std::string> notes;
  /// Whether the names of its columns were inferred, so that states ignore them.
  bool inferred_names = false;
  /// The kinds of foreign entries that its rows have.
  Foreign foreign;
  /// Where its file has genes and other features, such as antibodies: the names of the others.
  std::shared_ptr<const std::vector<std::string>> other_features;

  /// Takes in what another input or part of the same column needs. `chunk_rows` is the caller's.
  void absorb(const Layout& other);
};

/// The file that holds a row, past all views.
struct RowSite {
  /// As a column's: "atlas.h5ad: X". For a row that is a file or a member of one, its name.
  std::string origin;
  /// Its number there.
  int64_t row = 0;
};

using ColumnPtr = std::shared_ptr<const Column>;

/// One field's rows. It knows nothing of order, batches or threads, and is safe to share.
class Column {
 public:
  /// `origin` starts its error messages: "atlas.h5ad: X".
  Column(Field field, int64_t rows, std::string origin)
      : field_(std::move(field)), rows_(rows), origin_(std::move(origin)) {}
  virtual ~Column() = default;

  /// The name in it is not used: a Table names its columns.
  const Field& field() const { return field_; }
  int64_t rows() const { return rows_; }
  const std::string& origin() const { return origin_; }

  virtual Layout layout() const = 0;

  /// Cuts the rows into blocks of about `block_rows`, on chunk edges where those are close enough.
  virtual Blocks blocks(int64_t block_rows) const = 0;

  /// The same, but a transposed matrix near that size stays whole, since any of its rows costs as
  /// much as all. The orders of version 1 rest on `blocks`, which cuts it.
  virtual Blocks whole_blocks(int64_t block_rows) const { return blocks(block_rows); }
  using Cut = Blocks (Column::*)(int64_t) const;

  /// Writes the number of elements of each row to `out`. Dense columns are never asked.
  virtual void lengths(std::span<const int64_t> rows, int64_t* out) const;

  /// Adds the tasks that fill the runs' slots. Runs are in range and not empty; they may come in
  /// any order and repeat rows. Neither argument outlives the call.
  virtual void read(std::span<const Run> runs, const Target& target, ReadJob& job) const = 0;

  /// Where a row is stored, for an error about its values.
  virtual RowSite site_of(int64_t row) const { return {origin_, row}; }

  /// Which values it has, for the disk cache. Its own type and length need not be part of it.
  virtual Identity identity() const { return {}; }

  /// For a view that only picks rows of a base and passes the Target down: the same view of what
  /// `replace` gives for that base. Null for any other column.
  using Replace = std::function<ColumnPtr(const ColumnPtr&)>;
  virtual ColumnPtr with_base(const Replace& /*replace*/) const { return nullptr; }

 private:
  Field field_;
  int64_t rows_;
  std::string origin_;
};

/// Room for the rows of `runs`, which cover each slot from 0 on once.
Rows allocate_rows(const Column& column, std::span<const Run> runs, Allocator& memory);

/// Allocates such rows from the job's memory and adds the tasks that fill them.
Rows request_rows(const Column& column, std::span<const Run> runs, ReadJob& job);

/// Whether a file of `file_bytes` is too small for `rows` rows, however well they were compressed.
constexpr bool is_implausible(int64_t rows, int64_t file_bytes) {
  return rows > 16 * kMiB && rows / kKiB > file_bytes;
}

/// Throws the FormatError for such rows.
[[noreturn]] void refuse_implausible(const std::string& origin, int64_t rows);

/// Call it before memory is filled for each of `rows` rows of a column.
void require_plausible(const Column& column, int64_t rows);

/// Whether a column has one integer a row. One with no rows may be of any number type.
bool has_flat_integers(const Column& column);

/// Throws FormatError unless it has.
void require_flat_integers(const Column& column);

/// Reads rows [begin, end) now, on all cores.
Rows read_range(const Column& column, int64_t begin, int64_t end);

/// Reads all of a dense integer column now, as int64.
std::vector<int64_t> read_integers(const Column& column);

/// Reads all of a column of single strings now. A missing one is empty.
std::vector<std::string> read_strings(const Column& column);

/// Turns row numbers that may count from the end into plain ones. Throws IndexError.
void normalize_rows(std::span<int64_t> rows, int64_t size);

}  // namespace batchmill
