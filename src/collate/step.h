#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "batchmill/images.h"
#include "core/random.h"
#include "core/rect.h"
#include "core/rows.h"

namespace batchmill {

/// A row of a batch as the step before left it, or a piece of a ragged one.
struct Row {
  const std::byte* values = nullptr;
  /// In elements. A dense row is one element.
  int64_t length = 1;
  /// Null unless the row is sparse. A step whose result is sparse too may change them.
  std::variant<std::uint16_t*, std::uint32_t*> indices;
  uint64_t batch_key = 0;
  int64_t place = 0;
  uint64_t stream = 0;
  /// For a step that opens a row: where all of it lies, and its number in the dataset.
  struct Stored {
    const Rows* rows = nullptr;
    int64_t slot = 0;
    int64_t number = 0;
  } stored;

  /// The draws of this step for this row, whichever thread has it.
  Random random() const { return Random(mix(key_of(batch_key, place) + stream)); }
};

/// The work of one transform. Many threads call it at once, each for its own range of rows.
class Step {
 public:
  virtual ~Step() = default;

  /// Writes the new values to `out`, or returns false to leave them as they are.
  virtual bool apply(const Row& row, std::byte* out) const = 0;

  /// The elements that it makes of a row. Only a step that starts a pass may change that.
  virtual int64_t length(const Row& row) const { return row.length; }

  /// The part of each image that it looks at, if not all, so that no more need be decoded. The
  /// row has no values yet.
  virtual std::optional<Rect> reads(const Row& /*row*/) const { return std::nullopt; }
};

/// Which of its neighbours a step shares a pass with.
enum class Fusion : std::uint8_t {
  /// It treats each element by itself, and fuses with its like and with casts.
  Elements,
  Cast,
  /// It sees whole rows, and starts a pass.
  WholeRow,
  /// It keeps the dtype of a WholeRow step before it, and works on its result: `out` is `values`.
  InPlace,
  /// It makes one dense element of a whole row. It starts a pass, in which Elements may follow.
  Opens,
  /// It makes another kind of row, and has a pass to itself.
  None,
};

/// The kinds of random step. Augmentations that resume depend on these numbers.
enum class Draw : std::uint8_t {
  None = 0,
  Crop = 1,
  HorizontalFlip = 2,
  VerticalFlip = 3,
  Genes = 4,
  ResizedCrop = 5,
  Patch = 6,
};

/// A step, with what a pipeline has to know of it.
struct Link {
  /// Null if only the shape changes.
  std::shared_ptr<const Step> step;
  Field result;
  /// Where `result` has its channels, if the step knows.
  Channels channels = Channels::Auto;
  Draw draw = Draw::None;
  uint64_t stream = 0;
  Fusion fusion = Fusion::Elements;
  /// Whether even one small row is worth handing to another thread, as with a codec.
  bool slow = false;
  /// Whether it adds up a sparse row, and so may depend on the genes that were not selected.
  bool adds_up = false;
};

/// Takes `row` through the steps, each of which may move its values. The links from `first_direct`
/// on write to `out`. Earlier ones take turns at the two spare buffers.
inline void apply_steps(std::span<const Link> links, size_t first_direct, Row& row,
                        std::array<std::byte*, 2> spare, std::byte* out) {
  for (size_t i = 0; i < links.size(); ++i) {
    std::byte* const next = i >= first_direct ? out : spare[row.values == spare[0] ? 1 : 0];
    row.stream = links[i].stream;
    if (links[i].step && links[i].step->apply(row, next)) row.values = next;
  }
}

}  // namespace batchmill
