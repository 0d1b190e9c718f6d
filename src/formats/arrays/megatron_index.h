#pragma once

#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {

/// Megatron's .idx file: where each sequence lies in the .bin file. Both calls throw Damage.
struct MegatronIndex {
  DType dtype;
  int64_t sequences;
  /// Of all sequences together.
  int64_t tokens;

  /// Reads only its start and its last sequence.
  static MegatronIndex of(const ByteSource& file);

  /// Where each sequence starts, in tokens, and where the last one ends.
  std::vector<int64_t> offsets(const ByteSource& file) const;
};

}  // namespace batchmill
