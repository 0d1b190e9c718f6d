#pragma once

#include <optional>
#include <string>
#include <vector>

#include "check/structure.h"
#include "core/column.h"

namespace batchmill::checking {

/// The number of boxes of this size along each axis.
Shape grid_of(const Shape& shape, const Shape& box);

/// Where box number `index` of a grid starts.
Shape start_of(int64_t index, const Shape& grid, const Shape& box);

/// What was found in one piece of an array.
struct PieceResult {
  struct Fault {
    std::string field;
    std::string message;
    std::optional<RowSpan> rows;
    /// For a value out of bounds: the row or column that holds it.
    std::optional<int64_t> owner;
  };

  std::vector<Fault> faults;
  /// Faults past the limit.
  int64_t unlisted = 0;
  /// The owner of the last value out of bounds, listed or not.
  std::optional<int64_t> last_owner;
  int64_t bytes = 0;
  int64_t chunks = 0;
  int64_t unwritten_chunks = 0;
};

/// Reads one stored array in pieces of whole chunks, each of which is decoded once.
class ArrayScan {
 public:
  /// For an array with rows. Throws FormatError if it cannot be read at all.
  ArrayScan(const Node& node, Role role, Findings& findings);

  int64_t pieces() const { return product(grid_); }

  /// What one thread holds while it reads a piece.
  int64_t piece_memory() const;

  /// Any threads may call this at once.
  PieceResult read(int64_t piece, Allocator& memory, Scratch& scratch) const;

  /// Takes the result of each piece in order.
  void report(int64_t piece, const PieceResult& result, Findings& findings);

 private:
  struct Box {
    Shape start;
    Shape count;
  };
  class Reading;

  static constexpr int64_t kPieceBytes = 2 * kMiB;

  void add_columns(Findings& findings);
  void choose_pieces();

  std::string path_;
  ArrayPtr array_;
  Role role_;
  int64_t limit_;
  /// One for each of the role's bounds, and then those that are only decoded.
  std::vector<ColumnPtr> columns_;
  /// The least that can be read by itself, the shape of a piece, and the pieces along each axis.
  Shape unit_;
  Shape piece_;
  Shape grid_;
  PieceResult total_;
};

}  // namespace batchmill::checking
