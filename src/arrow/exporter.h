#pragma once

#include <memory>

#include "arrow/encoder.h"
#include "batchmill/arrow.h"

namespace batchmill {

class Engine;

namespace arrow {

/// What lies behind `to_arrow`'s stream, for callers that want its errors as exceptions. It reads
/// nothing until the first batch is asked for.
class Exporter {
 public:
  Exporter(Dataset dataset, const ArrowOptions& options);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  ~Exporter();

  /// A record batch with no rows.
  const Tree& type() const { return type_; }

  /// Nothing at the end. An error in the data is thrown again by every later call.
  std::optional<Tree> next();

 private:
  Dataset dataset_;
  std::optional<int64_t> batch_rows_;
  Encoder encoder_;
  Tree type_;
  std::unique_ptr<Engine> engine_;
  /// Kept until it is encoded, so that a failure never skips it.
  std::optional<Batch> batch_;
  int64_t rows_left_;
};

}  // namespace arrow
}  // namespace batchmill
