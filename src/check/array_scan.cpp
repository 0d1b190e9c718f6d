#include "check/array_scan.h"

#include <algorithm>

#include "containers/node.h"
#include "core/dtype.h"
#include "core/text.h"

namespace batchmill::checking {
namespace {

constexpr int64_t kMostChunksInPiece = 1024;
constexpr int64_t kMostFilesInPiece = 16;

// An array may be far larger than its file, but finding that out takes time for every chunk.
constexpr int64_t kMostSpareChunks = int64_t{1} << 22;
constexpr int64_t kMostSpareBytes = 4 * kGiB;

}  // namespace

Shape grid_of(const Shape& shape, const Shape& box) {
  Shape grid;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    grid.push_back(ceil_div(shape[axis], box[axis]));
  return grid;
}

Shape start_of(int64_t index, const Shape& grid, const Shape& box) {
  Shape start(grid.size());
  for (size_t axis = grid.size(); axis-- > 0; index /= grid[axis]) {
    start[axis] = index % grid[axis] * box[axis];
  }
  return start;
}

ArrayScan::ArrayScan(const Node& node, Role role, Findings& findings)
    : path_(node.path()), array_(node.array()), role_(std::move(role)), limit_(findings.limit()) {
  add_columns(findings);
  choose_pieces();
}

void ArrayScan::add_columns(Findings& findings) {
  std::erase_if(role_.bounds, [&](const Bounds& bounds) {
    const ColumnPtr column = column_of(array_, {bounds.members});
    const Field& field = column->field();
    if (has_flat_integers(*column)) {
      columns_.push_back(column);
      return false;
    }
    findings.problem(bounds.field, fmt::format("{}: expected a flat array of integers, found {}",
                                               array_->origin, type_text(field)));
    return true;
  });
  const Type& type = array_->type;
  if (!type.is_variable()) {
    // Whatever the type is, its bytes can be decoded.
    if (columns_.empty()) columns_.push_back(dense_column(array_));
    return;
  }
  for (const std::vector<std::string>& members : member_paths(type)) {
    if (const std::string why = column_problem(*array_, {members}); !why.empty()) {
      findings.note(path_,
                    fmt::format("{} not checked, as {}",
                                members.empty() ? "it is" : join(members, "/") + " is", why));
    } else {
      columns_.push_back(column_of(array_, {members}));
    }
  }
}

void ArrayScan::choose_pieces() {
  const Shape& shape = array_->shape;
  const Shape& chunk = array_->chunk;
  const int64_t element = array_->type.size;
  const int64_t chunks = product(grid_of(shape, chunk));
  const int64_t bytes = array_->container_bytes(chunks - kMostSpareChunks);
  if (chunks - kMostSpareChunks > bytes && !array_->is_virtual) {
    fail<FormatError>("its shape {} takes {} chunks, far more than a file of {} can hold",
                      shape_text(shape), count_text(chunks), bytes_text(bytes));
  }
  unit_ = chunk;
  int64_t most_units = kMostChunksInPiece;
  if (array_->chunks_in_file == 1) most_units = kMostFilesInPiece;
  if (array_->type.is_variable()) {
    const bool in_chunks = array_->chunks_in_file > 0;
    unit_ = shape;
    unit_[0] = in_chunks ? chunk[0] : 1;
    most_units = in_chunks ? 1 : 65536;
  } else if (array_->filters.empty() && product(chunk) * element > kPieceBytes) {
    unit_.assign(shape.size(), 1);
    most_units = INT64_MAX;
  }
  // Only whole chunks with no bounds to check are passed over if they were never written.
  const bool decodes_all = !array_->index || unit_ != chunk || !role_.bounds.empty();
  if (const int64_t bytes = product(shape) * element;
      decodes_all && bytes > kMostSpareBytes && array_->is_implausible(bytes)) {
    fail<FormatError>("its shape {} takes {}, far more than a file of {} can hold",
                      shape_text(shape), bytes_text(bytes), bytes_text(array_->file_bytes));
  }
  int64_t units = std::clamp<int64_t>(kPieceBytes / (product(unit_) * element), 1, most_units);
  piece_ = unit_;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t along = std::min(units, ceil_div(shape[axis], unit_[axis]));
    piece_[axis] *= along;
    units /= along;
  }
  grid_ = columns_.empty() ? Shape{0} : grid_of(shape, piece_);
}

int64_t ArrayScan::piece_memory() const {
  // The stored bytes, two steps of filters, and the values.
  return 4 * std::max(kPieceBytes, product(piece_) * array_->type.size);
}

void ArrayScan::report(int64_t piece, const PieceResult& result, Findings& findings) {
  for (const PieceResult::Fault& fault : result.faults) {
    std::optional<RowSpan> rows = fault.rows;
    // A sparse row that lies across two pieces counts once.
    if (fault.owner && fault.owner == total_.last_owner) {
      if (!rows || ++rows->first > rows->last) continue;
    }
    findings.problem(fault.field, fault.message, rows);
  }
  findings.skip(result.unlisted);
  if (result.last_owner) total_.last_owner = result.last_owner;
  total_.chunks += result.chunks;
  total_.unwritten_chunks += result.unwritten_chunks;
  if (piece + 1 < pieces() || total_.unwritten_chunks == 0) return;
  if (array_->chunks_in_file > 0) {
    return findings.note(
        path_, fmt::format("{} of its {} chunks are missing, and read as its fill value; a writer "
                           "leaves out chunks that hold nothing else, and so does a half-made copy",
                           count_text(total_.unwritten_chunks),
                           count_text(product(grid_of(array_->shape, array_->chunk)))));
  }
  findings.note(
      path_, total_.unwritten_chunks == total_.chunks
                 ? "it was never written, and reads as its fill value"
                 : fmt::format("{} of its {} chunks were never written, and read as its fill value",
                               count_text(total_.unwritten_chunks), count_text(total_.chunks)));
}

}  // namespace batchmill::checking
