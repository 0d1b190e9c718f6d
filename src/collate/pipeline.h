#pragma once

#include <optional>
#include <span>
#include <vector>

#include "batchmill/batch.h"
#include "batchmill/sequences.h"
#include "codec/packed_row.h"
#include "collate/late_warning.h"
#include "collate/length_bound.h"
#include "collate/step.h"
#include "core/column.h"
#include "core/executor.h"

namespace batchmill {
namespace images {
struct Varying;
}

/// The `rows + 1` int64 offsets of rows of `length(i)` elements, laid end to end.
template <class Length>
Array offsets_of(int64_t rows, Allocator& memory, const Length& length) {
  Array array = memory.array(DType::Int64, {rows + 1});
  const auto offsets = array.values<int64_t>();
  offsets[0] = 0;
  for (int64_t i = 0; i < rows; ++i) offsets[i + 1] = offsets[i] + length(i);
  return array;
}

/// For messages: "b.h5: image: row 0 (row 2 of the dataset)".
std::string row_site_text(const Column& column, int64_t row);

/// A batch's rows of one column: row i lies in slot `slots[i]` of `rows`.
struct Picked {
  const Rows* rows = nullptr;
  std::span<const int64_t> slots;
  /// Whether `rows` are just these, in order, in buffers that the batch may keep.
  bool is_own = false;

  int64_t size() const { return std::ssize(slots); }
  const std::byte* at(int64_t i) const { return rows->at(slots[i]); }
  int64_t length(int64_t i) const { return rows->length(slots[i]); }
};

struct BatchContext {
  /// A function of the seed, the epoch and the batch's place in it.
  uint64_t key = 0;
  Allocator& memory;
  Executor& executor;
  /// Raised, unless null, when the repeats of an index add up to more than their dtype holds.
  LateWarning* wrapped = nullptr;
  /// The rows' numbers in the dataset.
  std::span<const int64_t> numbers;

  /// Runs `work` on the ranges of `rows` rows, with the help of idle threads if it writes enough
  /// `bytes` to pay for waking them.
  void share(int64_t rows, int64_t bytes, const Executor::Work& work) const;
};

/// Fused steps. It takes each row through all of them while the row is in the cache.
class Pass {
 public:
  explicit Pass(std::vector<Link> links);

  const std::vector<Link>& links() const { return links_; }
  const Field& result() const { return links_.back().result; }
  Fusion fusion() const { return fusion_; }

  /// What a thread allocates besides the result.
  int64_t scratch_bytes() const { return 2 * spare_bytes_; }

  /// Returns fresh rows, with row i in slot i.
  Rows apply(const Picked& input, const BatchContext& context) const;

 private:
  Rows allocate(const Picked& input, Allocator& memory) const;
  void write(const Picked& input, const Rows& out, const BatchContext& context,
             const Ranges& ranges) const;

  std::vector<Link> links_;
  Fusion fusion_;
  /// The first link that writes to the result, and not to a spare buffer.
  size_t first_direct_ = 0;
  int64_t spare_bytes_ = 0;
  int64_t piece_elements_ = INT64_MAX;
};

/// How one field gets from its column into a batch. Transforms add to it.
struct FieldPipeline {
  ColumnPtr column;
  /// As the steps so far leave it, with its name and the last known place of its channels.
  Field field;
  Channels channels = Channels::Auto;
  std::vector<Pass> passes;
  std::optional<Padding> padding;
  /// Whether it has any transform other than a Pad.
  bool transformed = false;
  codec::Unselected unselected = codec::Unselected::Drop;
  /// All that its steps may raise. `wrapped`, which is for `BatchContext`, is among them.
  std::vector<LateWarningPtr> warnings;
  LateWarningPtr wrapped;
  /// Set if a step has made ragged rows of sparse or dense ones.
  std::optional<LengthBound> bound;
  /// Further fields that a transform makes from the same column. The collator takes them over.
  std::vector<FieldPipeline> branches;
  bool is_branch = false;
  /// The transforms so far, with the one that is attaching, and the kind of each random step.
  std::vector<TransformPtr> transforms;
  std::vector<Draw> draws;
  /// The random patches so far: each one's stream, and the lengths of the axes that it cuts.
  std::vector<std::pair<uint64_t, Shape>> patches;
  /// Set if the column's images differ in size. `field` then stands for the usual one.
  std::shared_ptr<const images::Varying> varying;
  /// Whether the last channel is known to be alpha.
  bool has_alpha = false;

  void attach(const TransformPtr& transform) { transforms.emplace_back(transform)->attach(*this); }

  /// Adds a step, and fuses it with those before as far as their `Fusion` allows.
  void add(Link link);
  void add_cast(DType dtype);
  LateWarningPtr add_warning(std::string message) {
    return warnings.emplace_back(std::make_shared<LateWarning>(std::move(message)));
  }
};

}  // namespace batchmill
