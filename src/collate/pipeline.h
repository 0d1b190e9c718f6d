#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "batchmill/batch.h"
#include "batchmill/sequences.h"
#include "core/column.h"

namespace batchmill {

/// A batch's rows of one column: row i lies in slot `slots[i]` of `rows`.
struct Picked {
  const Rows* rows = nullptr;
  std::span<const int64_t> slots;
  /// Whether `rows` are just these, in order, in buffers that the batch may keep.
  bool is_own = false;

  int64_t size() const { return std::ssize(slots); }
  const std::byte* at(int64_t i) const { return rows->at(slots[i]); }
  int64_t length(int64_t i) const { return rows->length(slots[i]); }

  /// Unless dense: the `size() + 1` int64 offsets that these rows have when laid end to end.
  Array offsets(Allocator& memory) const;
};

struct BatchContext {
  /// A function of the seed, the epoch and the batch's place in it.
  uint64_t key = 0;
  Allocator& memory;
};

/// Work on one field of a whole batch. Many threads may call a step at once.
class Step {
 public:
  virtual ~Step() = default;

  /// Returns rows with row i in slot i, in buffers from `context.memory`. The last step's dense
  /// values are handed out as they are, so they must be fresh.
  virtual Rows apply(const Picked& input, const BatchContext& context) const = 0;

  /// What `apply` allocates besides its result.
  virtual int64_t scratch_bytes() const { return 0; }

  /// A step that also casts this one's result, if that is cheaper than a second pass.
  virtual std::shared_ptr<const Step> with_cast(DType /*dtype*/) const { return nullptr; }
};

/// How one field gets from its column into a batch. Transforms add to it.
struct FieldPipeline {
  ColumnPtr column;
  std::vector<std::shared_ptr<const Step>> steps;
  /// The field as the column has it and as each step leaves it, with its name.
  std::vector<Field> stages;
  std::optional<Padding> padding;
  /// Whether it has any transform other than a Pad.
  bool transformed = false;

  const Field& field() const { return stages.back(); }

  void add(std::shared_ptr<const Step> step, Field result) {
    steps.push_back(std::move(step));
    stages.push_back(std::move(result));
  }

  /// Takes back the last step, for a transform that fuses with it.
  void drop_last() {
    steps.pop_back();
    stages.pop_back();
  }
};

/// Room for the rows of `input` as `field`, which has the same kind and lengths. The indices of
/// sparse rows are copied, and the values are left to the caller.
Rows rows_like(const Picked& input, const Field& field, Allocator& memory);

}  // namespace batchmill
