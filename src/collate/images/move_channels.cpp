#include <algorithm>

#include "collate/images/frames.h"
#include "collate/images/kernels.h"

namespace batchmill {
namespace images {
namespace {

class TransposeOperation final : public Operation {
 public:
  TransposeOperation(const Field& field, int64_t rows, int64_t columns)
      : items_(width_of(field)),
        item_bytes_(item_size(field.dtype)),
        rows_(rows),
        columns_(columns) {}

  bool apply(const std::byte* in, std::byte* out, int64_t count, uint64_t /*key*/) const override {
    for (int64_t item = 0; item < count * items_; item += rows_ * columns_) {
      transpose(in + item * item_bytes_, out + item * item_bytes_, rows_, columns_, item_bytes_);
    }
    return true;
  }

 private:
  int64_t items_;
  int64_t item_bytes_;
  int64_t rows_;
  int64_t columns_;
};

class MoveChannels final : public Transform {
 public:
  MoveChannels(std::string field, Channels from, Channels to)
      : Transform(std::move(field)), from_(from), to_(to) {}

  std::string describe() const override {
    return fmt::format("Channels{}('{}'{})", to_ == Channels::First ? "First" : "Last", field(),
                       channels_argument(from_));
  }

  void attach(FieldPipeline& pipeline) const override {
    const bool to_first = to_ == Channels::First;
    Channels from = find_channels(pipeline, from_, element_shape(pipeline.field(), *this));
    // Where nothing else tells, asking for the move does.
    if (from == Channels::Auto) from = to_first ? Channels::Last : Channels::First;
    const Frames frames = Frames::of(pipeline, from, *this);
    Link link{.result = rearranged(pipeline.field()), .channels = to_};
    Shape& shape = link.result.shape;
    if (frames.channels == Channels::Auto) {
      shape.insert(to_first ? shape.begin() : shape.end(), 1);
    } else if (frames.channels != to_) {
      const int64_t channels = to_first ? shape.back() : shape[shape.size() - 3];
      const int64_t pixels = frames.height * frames.width;
      if (channels > 1) {
        link.operation = std::make_shared<TransposeOperation>(
            link.result, to_first ? pixels : channels, to_first ? channels : pixels);
      }
      std::rotate(shape.end() - 3, shape.end() - (to_first ? 1 : 2), shape.end());
    }
    append(pipeline, std::move(link));
  }

 private:
  Channels from_;
  Channels to_;
};

}  // namespace
}  // namespace images

TransformPtr channels_first(std::string field, Channels from) {
  return std::make_shared<images::MoveChannels>(std::move(field), from, Channels::First);
}

TransformPtr channels_last(std::string field, Channels from) {
  return std::make_shared<images::MoveChannels>(std::move(field), from, Channels::Last);
}

}  // namespace batchmill
