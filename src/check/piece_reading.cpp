// Reads one piece of an array, and narrows each failure down to the chunks or rows that cause it.

#include <algorithm>
#include <numeric>

#include "check/array_scan.h"
#include "core/dtype.h"
#include "core/host.h"

namespace batchmill::checking {
namespace {

// Damaged values are looked for one unit at a time in a box of up to this many.
constexpr int64_t kFewUnits = 64;

}  // namespace

class ArrayScan::Reading {
 public:
  Reading(const ArrayScan& scan, Allocator& memory, Scratch& scratch)
      : scan_(scan), array_(*scan.array_), memory_(memory), scratch_(scratch) {}

  PieceResult run(const Box& box) && {
    if (const auto failure = attempt(box)) narrow_down(box, *failure);
    std::ranges::stable_sort(result_.faults, {}, [](const PieceResult::Fault& fault) {
      return fault.rows ? fault.rows->first : fault.owner.value_or(-1);
    });
    return std::move(result_);
  }

 private:
  // The faults that are listed for one field.
  struct Listed {
    int64_t count = 0;
    size_t last = 0;
    std::string last_value;
  };

  struct Failure {
    std::string message;
    /// Whether stored values are at fault, and not the chunk index or the way to the file.
    bool in_values;
  };

  // Halves the box until each error has the chunk or the rows that cause it.
  void narrow_down(const Box& box, const Failure& failure) {
    const Shape units = grid_of(box.count, scan_.unit_);
    const auto axis = std::ranges::find_if(units, [](int64_t n) { return n > 1; }) - units.begin();
    if (axis == std::ssize(units) || fails_throughout(box, units, failure)) {
      const Role& role = scan_.role_;
      return add(
          {role.field, failure.message, role.rows_of(box.start[0], box.start[0] + box.count[0])});
    }
    Box first = box;
    Box second = box;
    first.count[axis] = units[axis] / 2 * scan_.unit_[axis];
    second.start[axis] += first.count[axis];
    second.count[axis] -= first.count[axis];
    const size_t known = result_.faults.size();
    for (const Box& half : {first, second}) {
      if (const auto own = attempt(half)) narrow_down(half, *own);
    }
    // A failure that does not come again, such as a dropped connection, is still not a pass.
    if (result_.faults.size() == known) add({scan_.role_.field, failure.message});
  }

  // A cause that many units share, such as a lost connection or the one chunk that holds them all,
  // is not worth finding in each. The first, middle and last unit tell.
  bool fails_throughout(const Box& box, const Shape& units, const Failure& failure) const {
    const int64_t count = product(units);
    if (failure.in_values && (count <= kFewUnits || scan_.unit_ == array_.chunk)) return false;
    return std::ranges::all_of(Shape{0, count / 2, count - 1}, [&](int64_t index) {
      Box unit{start_of(index, units, scan_.unit_), scan_.unit_};
      for (size_t axis = 0; axis < units.size(); ++axis) {
        unit.count[axis] = std::min(unit.count[axis], box.count[axis] - unit.start[axis]);
        unit.start[axis] += box.start[axis];
      }
      return Reading(scan_, memory_, scratch_).attempt(unit).has_value();
    });
  }

  std::optional<Failure> attempt(const Box& box) {
    bool located = false;
    try {
      const auto [chunks, unwritten] = count_chunks(box);
      located = true;
      const bool is_blank = chunks > 0 && unwritten == chunks && scan_.unit_ == array_.chunk;
      if (!is_blank || !scan_.role_.bounds.empty()) decode(box);
      result_.chunks += chunks;
      result_.unwritten_chunks += unwritten;
      return std::nullopt;
    } catch (const Error& error) {
      check_interrupt();
      return Failure{error.what(), located && dynamic_cast<const FormatError*>(&error) != nullptr};
    }
  }

  // The chunks that start in the box, and how many of them were never written. Both are 0 unless
  // the box consists of chunks that we can find, or they are files, which can get lost.
  std::pair<int64_t, int64_t> count_chunks(const Box& box) const {
    const Shape& chunk = array_.chunk;
    if (!array_.index || (scan_.unit_ != chunk && array_.chunks_in_file == 0)) return {};
    Shape first = grid_of(box.start, chunk);
    Shape grid(first.size());
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      grid[axis] = ceil_div(box.start[axis] + box.count[axis], chunk[axis]) - first[axis];
      first[axis] *= chunk[axis];
    }
    std::vector<Shape> origins;
    for (int64_t i = 0, count = product(grid); i < count; ++i) {
      Shape& origin = origins.emplace_back(start_of(i, grid, chunk));
      std::ranges::transform(origin, first, origin.begin(), std::plus{});
    }
    return {std::ssize(origins),
            std::ranges::count(array_.index->locate(origins), SourcePtr(), &ChunkPlace::source)};
  }

  void decode(const Box& box) {
    std::vector<ColumnPtr> columns = scan_.columns_;
    if (!std::equal(box.count.begin() + 1, box.count.end(), array_.shape.begin() + 1)) {
      Selection part;
      for (size_t axis = 0; axis < box.start.size(); ++axis) {
        part.ranges.push_back({box.start[axis], box.count[axis]});
      }
      part.ranges[0] = {0, array_.shape[0]};
      columns = {dense_column(scan_.array_, std::move(part))};
    }
    std::vector<Rows> rows;
    int64_t bytes = 0;
    for (const Run& run : runs_within_memory(box)) {
      ReadJob job(memory_);
      rows.clear();
      for (const ColumnPtr& column : columns) {
        const Rows& own = rows.emplace_back(request_rows(*column, {&run, 1}, job));
        bytes += own.at(run.count) - own.at(0);
      }
      for (const std::vector<Task>& stage : job.seal()) {
        for (const Task& task : stage) task(scratch_);
      }
      for (size_t i = 0; i < scan_.role_.bounds.size(); ++i) {
        check_bounds(scan_.role_.bounds[i], rows[i], run.row);
      }
    }
    result_.bytes += bytes;
  }

  // The size of a variable-length row is not known from the shape.
  std::vector<Run> runs_within_memory(const Box& box) const {
    // Values that lie in their chunks take no more room than those do, and are decoded together.
    if (!array_.type.is_variable() || array_.chunks_in_file > 0)
      return {{box.start[0], box.count[0], 0}};
    std::vector<int64_t> rows(box.count[0]);
    std::iota(rows.begin(), rows.end(), box.start[0]);
    std::vector<int64_t> bytes(rows.size());
    std::vector<int64_t> lengths(rows.size());
    for (const ColumnPtr& column : scan_.columns_) {
      const Field& field = column->field();
      if (field.kind == Kind::Dense) continue;
      column->lengths(rows, lengths.data());
      const int64_t element = width_of(field) * item_size(field.dtype);
      for (size_t i = 0; i < rows.size(); ++i) bytes[i] += lengths[i] * element;
    }
    std::vector<Run> runs;
    for (int64_t i = 0, held = 0; i < std::ssize(rows); held += bytes[i++]) {
      if (i == 0 || held >= kPieceBytes) {
        runs.push_back({rows[i], 0, 0});
        held = 0;
      }
      ++runs.back().count;
    }
    return runs;
  }

  void check_bounds(const Bounds& bounds, const Rows& rows, int64_t first) {
    const Role& role = scan_.role_;
    visit_integer(rows.dtype, [&]<class T>(T) {
      const std::span values(reinterpret_cast<const T*>(rows.values.get()), rows.count);
      const auto is_bad = [&](T value) {
        return std::cmp_less(value, bounds.least) || std::cmp_greater_equal(value, bounds.end);
      };
      T least = values[0];
      T most = values[0];
      for (const T value : values) {
        least = std::min(least, value);
        most = std::max(most, value);
      }
      if (!is_bad(least) && !is_bad(most)) return;
      for (int64_t i = 0; i < rows.count; ++i) {
        if (!is_bad(values[i])) continue;
        const std::optional<int64_t> owner = role.owner_of(first + i);
        // Values that no row takes in are never read.
        if (!owner && role.offsets) continue;
        if (role.offsets && owner == result_.last_owner) continue;
        if (role.offsets) result_.last_owner = owner;
        add_value(bounds, first + i, std::to_string(values[i]));
      }
    });
  }

  void add_value(const Bounds& bounds, int64_t position, const std::string& value) {
    const Role& role = scan_.role_;
    const std::optional<RowSpan> rows = role.rows_of(position, position + 1);
    Listed& listed = listed_[&bounds];
    if (rows && value == listed.last_value) {
      if (auto& before = result_.faults[listed.last].rows; before->last + 1 == rows->first) {
        before->last = rows->last;
        return;
      }
    }
    // One more than the limit is kept, since the first may continue the piece before.
    if (listed.count > scan_.limit_) {
      ++result_.unlisted;
      return;
    }
    listed = {listed.count + 1, result_.faults.size(), value};
    const std::optional<int64_t> owner = role.owner_of(position);
    std::string message = fmt::format("it holds the {} {}", bounds.value_name, value);
    if (!owner) message += fmt::format(" at position {}", position);
    if (owner && role.by_column) message += fmt::format(" in column {}", *owner);
    if (bounds.end < INT64_MAX) {
      message += fmt::format(", but there are only {} {}", bounds.end, bounds.end_name);
    }
    add({bounds.field, std::move(message), rows, role.offsets ? owner : std::nullopt});
  }

  void add(PieceResult::Fault fault) { result_.faults.push_back(std::move(fault)); }

  const ArrayScan& scan_;
  const StoredArray& array_;
  Allocator& memory_;
  Scratch& scratch_;
  std::map<const Bounds*, Listed> listed_;
  PieceResult result_;
};

PieceResult ArrayScan::read(int64_t piece, Allocator& memory, Scratch& scratch) const {
  Box box{start_of(piece, grid_, piece_), piece_};
  for (size_t axis = 0; axis < piece_.size(); ++axis) {
    box.count[axis] = std::min(piece_[axis], array_->shape[axis] - box.start[axis]);
  }
  return Reading(*this, memory, scratch).run(box);
}

}  // namespace batchmill::checking
