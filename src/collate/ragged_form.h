#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collate/pipeline.h"
#include "plan/token_rule.h"

namespace batchmill {

/// The label that losses skip.
inline constexpr int64_t kIgnoredLabel = -100;

/// How one ragged field is laid out in a batch, and which fields are made from it.
struct RaggedForm {
  DType dtype = DType::UInt8;
  /// One item of padding, in that type.
  alignas(16) std::array<std::byte, 16> fill{};
  bool left = false;
  int64_t multiple = 1;
  /// Whether each varying axis follows the token field, and so is cut where that is.
  std::array<bool, 2> cut{};
  /// Whether rows are laid end to end, and whether each then starts with `kIgnoredLabel`.
  bool packed = false;
  bool ignore_starts = false;
  /// Whether it is the token field of a Pack, which gives the positions and offsets.
  bool leads_pack = false;
  int64_t position_start = 0;
  int64_t longest_row = 0;
  bool adds_seq_idx = false;
  /// If positive, packed rows are padded to this many steps.
  int64_t packed_length = 0;
  /// A stored attention mask has no meaning in a packed batch.
  bool omitted = false;
  std::optional<std::string> mask;
  std::optional<std::string> labels;
  /// The field that stands in for `mask`. Rows that were stored padded have zeros in it.
  std::optional<std::string> stored_mask;

  /// The form of the labels made from this field.
  RaggedForm labels_form() const;
};

/// What a packed batch has besides its fields.
inline constexpr std::array<std::string_view, 5> kPackNames{
    "position_ids", "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"};
inline constexpr std::string_view kSeqIdxName = "seq_idx";

/// A form for each pipeline, which means nothing unless its field is ragged. Throws for padding
/// that does not suit a field, and for names that clash. Without `read_lengths` it takes any two
/// ragged fields to be equally long, which serves only to check the options.
std::vector<RaggedForm> choose_forms(std::span<const FieldPipeline> pipelines,
                                     const std::optional<TokenRule>& rule,
                                     const std::optional<std::string>& row_field,
                                     bool read_lengths);

}  // namespace batchmill
