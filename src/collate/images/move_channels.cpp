#include <algorithm>
#include <cstring>

#include "collate/images/frames.h"
#include "core/cloned.h"

namespace batchmill {
namespace images {
namespace {

template <class Size>
BATCHMILL_INLINED void transpose_items(const std::byte* __restrict in, std::byte* __restrict out,
                                       int64_t rows, int64_t columns, Size item) {
  if (columns == 3) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < 3; ++column) {
        std::memcpy(out + (column * rows + row) * item, in + (row * 3 + column) * item, item);
      }
    }
  } else if (rows == 3) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < 3; ++row) {
        std::memcpy(out + (column * 3 + row) * item, in + (row * columns + column) * item, item);
      }
    }
  } else {
    // A band of rows stays in the cache while each of its columns is read.
    constexpr int64_t kBand = 64;
    for (int64_t first = 0; first < rows; first += kBand) {
      const int64_t end = std::min(rows, first + kBand);
      for (int64_t column = 0; column < columns; ++column) {
        for (int64_t row = first; row < end; ++row) {
          std::memcpy(out + (column * rows + row) * item, in + (row * columns + column) * item,
                      item);
        }
      }
    }
  }
}

// Turns `rows` by `columns` items into `columns` by `rows`.
BATCHMILL_CLONED void transpose(const std::byte* in, std::byte* out, int64_t rows, int64_t columns,
                                int64_t item) {
  switch (item) {
    case 1:
      return transpose_items(in, out, rows, columns, kFixed<1>);
    case 2:
      return transpose_items(in, out, rows, columns, kFixed<2>);
    case 4:
      return transpose_items(in, out, rows, columns, kFixed<4>);
    default:
      return transpose_items(in, out, rows, columns, item);
  }
}

class TransposeStep final : public Step {
 public:
  TransposeStep(const Field& field, int64_t rows, int64_t columns)
      : items_(width_of(field)),
        item_bytes_(item_size(field.dtype)),
        rows_(rows),
        columns_(columns) {}

  bool apply(const Row& row, std::byte* out) const override {
    for (int64_t item = 0; item < row.length * items_; item += rows_ * columns_) {
      transpose(row.values + item * item_bytes_, out + item * item_bytes_, rows_, columns_,
                item_bytes_);
    }
    return true;
  }

 private:
  int64_t items_;
  int64_t item_bytes_;
  int64_t rows_;
  int64_t columns_;
};

class MoveChannels final : public OwnTransform {
 public:
  MoveChannels(std::string field, Channels from, Channels to)
      : OwnTransform(std::move(field)), from_(from), to_(to) {}

  Call call() const override {
    Call call{to_ == Channels::First ? "ChannelsFirst" : "ChannelsLast", {}};
    add_channels(call, from_);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const bool to_first = to_ == Channels::First;
    Channels from = find_channels(pipeline, from_, element_shape(pipeline.field, *this));
    // Where nothing else tells, asking for the move does.
    if (from == Channels::Auto) from = to_first ? Channels::Last : Channels::First;
    const Frames frames = Frames::of(pipeline, from, *this);
    Link link{.result = rearranged(pipeline.field), .channels = to_};
    Shape& shape = link.result.shape;
    if (frames.channels == Channels::Auto) {
      shape.insert(to_first ? shape.begin() : shape.end(), 1);
    } else if (frames.channels != to_) {
      const int64_t channels = to_first ? shape.back() : shape[shape.size() - 3];
      const int64_t pixels = frames.height * frames.width;
      if (channels > 1) {
        link.step = std::make_shared<TransposeStep>(link.result, to_first ? pixels : channels,
                                                    to_first ? channels : pixels);
      }
      std::rotate(shape.end() - 3, shape.end() - (to_first ? 1 : 2), shape.end());
    }
    pipeline.add(std::move(link));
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
