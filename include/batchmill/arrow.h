#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/arrow_abi.h"
#include "batchmill/dataset.h"

namespace batchmill {

struct ArrowOptions {
  /// The rows in each record batch but the last. Unset gives batches of a few megabytes.
  std::optional<std::int64_t> batch_size;
  /// Whether all strings come as binary. Otherwise one that is not UTF-8 is an error.
  bool binary = false;
};

/// Makes `out` a stream of the dataset's rows, in order. It decodes on all cores, a bounded way
/// ahead of its consumer, who has to release it.
void to_arrow(const Dataset& dataset, ArrowArrayStream* out, const ArrowOptions& options = {});

/// Reads a stream of record batches to its end and releases it, even on an error. The dataset views
/// the batches' buffers. A field that has no column form is left out with a warning, unless
/// `fields` names it.
Dataset from_arrow(ArrowArrayStream* stream,
                   const std::optional<std::vector<std::string>>& fields = std::nullopt);

}  // namespace batchmill
