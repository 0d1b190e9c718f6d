#pragma once

#include <map>

#include "arrow/tree.h"
#include "batchmill/dataset.h"

namespace batchmill::arrow {

/// Gives a dataset's batches their Arrow form, sharing their buffers where the layouts agree.
class Encoder {
 public:
  /// With `binary`, no string is taken for UTF-8.
  Encoder(Dataset dataset, bool binary);

  /// A record batch. Sparse fields must be Csr, and ragged ones Ragged. The types depend on the
  /// schema alone, so a batch with no rows tells them.
  Tree encode(const Batch& batch) const;

 private:
  Tree encode_field(size_t index, const Batch& batch) const;

  Dataset dataset_;
  bool binary_;
  /// By the index of their field.
  std::map<size_t, Tree> dictionaries_;
};

}  // namespace batchmill::arrow
