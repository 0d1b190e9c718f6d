#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "batchmill/transform.h"

/// Batches of ragged rows: cut by a token budget, packed, and padded.
///
/// A ragged field *follows* another if the two are equally long in every row, as per-token labels
/// and their tokens are. It is then cut, packed and padded with it.
namespace batchmill {

/// What becomes of a row that is longer than `max_length` or the budget.
enum class Overlong : std::uint8_t {
  Error,
  Drop,
  /// Its start is kept.
  Truncate,
  /// It is cut into pieces, each of which is batched as a row of its own.
  Split,
};

inline constexpr std::int64_t kDefaultSectionRows = 262'144;

/// Padded batches in which the rows times the longest row never exceed `tokens`. A batch also has
/// an int64 `attention_mask`, and integer ids become int64 unless a transform acts on them.
struct TokenBudget {
  std::int64_t tokens = 0;
  /// The ragged field whose lengths count.
  std::string field = "input_ids";
  std::optional<std::int64_t> max_rows;
  std::optional<std::int64_t> max_length;
  Overlong overlong = Overlong::Error;
  /// Adds causal `labels`: the ids, with -100 on padding.
  bool labels = false;
  /// Whether rows are sorted by length, inside sections of at most `section_rows`.
  bool sort = true;
  std::int64_t section_rows = kDefaultSectionRows;
  /// Under a shuffle, rows are sorted as if up to this fraction longer. Unset picks a fraction that
  /// changes most batches from epoch to epoch and adds little padding.
  std::optional<double> jitter;
  /// The padded length is a multiple of this, and counts so against the budget.
  std::int64_t length_multiple = 1;
  /// A batch of more rows than this has a multiple of it.
  std::int64_t row_multiple = 1;
};

/// Batches of whole rows laid end to end, at most `tokens` long, by best-fit decreasing. The field
/// has the shape (1, T). A batch also has `position_ids`, `cu_seq_lens_q`, `cu_seq_lens_k`,
/// `max_length_q` and `max_length_k`, and no `attention_mask`. Members are as in TokenBudget.
struct Pack {
  std::int64_t tokens = 0;
  std::string field = "input_ids";
  std::optional<std::int64_t> max_rows;
  std::optional<std::int64_t> max_length;
  Overlong overlong = Overlong::Error;
  /// Adds causal `labels`: the ids, with -100 at the start of each row.
  bool labels = false;
  std::int64_t section_rows = kDefaultSectionRows;
  std::optional<double> jitter;
  /// The position of each row's first token.
  std::int64_t position_start = 0;
  /// Pads each batch to exactly `tokens`. The padding is one more sequence, with -100 for labels.
  bool fixed = false;
  /// Adds the int32 `seq_idx`: each token's row within the batch.
  bool seq_idx = false;
};

enum class Side : std::uint8_t { Right, Left };

struct Padding {
  /// Unset means -100 for stored labels, and else 0.
  std::optional<std::variant<std::int64_t, double>> value;
  /// Unset means the side of the field that this one follows, else the right.
  std::optional<Side> side;
  /// The padded length is a multiple of this.
  std::int64_t multiple = 1;
  /// The names of int64 fields to add: 1 on real steps and 0 on padding, and a copy of the values
  /// with -100 on padding. If the dataset has a following field of that name, its values are used.
  std::optional<std::string> mask;
  std::optional<std::string> labels;
};

/// Says how a ragged field is padded, which happens after its other transforms. Rows with two
/// varying axes are padded on both.
TransformPtr pad(std::string field, Padding padding = {});

}  // namespace batchmill
