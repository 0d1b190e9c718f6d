#include "arrow/exporter.h"

#include <cerrno>

#include "core/text.h"
#include "dataset/claims.h"
#include "engine/scan.h"

namespace batchmill {
namespace arrow {

Exporter::Exporter(Dataset dataset, const ArrowOptions& options)
    : dataset_(std::move(dataset)),
      batch_rows_(options.batch_size),
      encoder_(dataset_, options.binary),
      type_(encoder_.encode(dataset_.read({}, SparseOutput::Csr))),
      rows_left_(dataset_.size()) {
  if (batch_rows_ && *batch_rows_ < 1) {
    fail<ValueError>("expected batch_size of at least 1, found {}", *batch_rows_);
  }
  for (const auto& [name, column] : dataset_.table().columns) require_plausible_pass(*column);
}

Exporter::~Exporter() = default;

std::optional<Tree> Exporter::next() {
  if (rows_left_ == 0) return std::nullopt;
  if (!engine_) engine_ = start_scan(dataset_, batch_rows_);
  if (!batch_) batch_ = engine_->next().value().batch;
  engine_->pass_on_warnings();
  Tree tree = encoder_.encode(*batch_);
  batch_.reset();
  rows_left_ -= tree.length;
  if (rows_left_ == 0) engine_.reset();
  return tree;
}

}  // namespace arrow

namespace {

struct Stream {
  arrow::Exporter exporter;
  std::string error;

  static Stream& of(ArrowArrayStream* stream) {
    return *static_cast<Stream*>(stream->private_data);
  }

  // A consumer may hold the host's lock, which our threads need to read a Python file object.
  template <class Work>
  int guarded(const Work& work) {
    try {
      wait_for_others(work);
      return 0;
    } catch (const std::exception& failure) {
      error = message_text(failure.what());
      return dynamic_cast<const std::bad_alloc*>(&failure) ? ENOMEM : EIO;
    }
  }
};

}  // namespace

void to_arrow(const Dataset& dataset, ArrowArrayStream* out, const ArrowOptions& options) {
  if (!out) fail<ValueError>("expected a stream to fill, found a null pointer");
  out->private_data = new Stream{{dataset, options}};
  out->get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    Stream& stream = Stream::of(self);
    return stream.guarded([&] { arrow::export_type(stream.exporter.type(), schema); });
  };
  out->get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    Stream& stream = Stream::of(self);
    *array = {};
    return stream.guarded([&] {
      if (const auto tree = stream.exporter.next()) arrow::export_data(*tree, array);
    });
  };
  out->get_last_error = [](ArrowArrayStream* self) { return Stream::of(self).error.c_str(); };
  out->release = [](ArrowArrayStream* self) {
    delete &Stream::of(self);
    self->release = nullptr;
  };
}

}  // namespace batchmill
