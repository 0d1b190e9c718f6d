#include "collate/images/resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "collate/images/filter.h"
#include "core/cloned.h"
#include "core/dtype.h"

namespace batchmill::images {
namespace {

using Word = std::uint16_t;

// Lines are filtered this many at a time, which stay in the cache and fill a vector.
constexpr int64_t kBandLines = 16;

// Bytes are filtered as words with these bits of fraction, which leaves one for overshoot.
constexpr int kFractionBits = 7;

class NearestResampler final : public Resampler {
 public:
  NearestResampler(Pair from, Pair to, int64_t pixel)
      : lines_(sources(from[0], to[0])), columns_(sources(from[1], to[1])), pixel_(pixel) {}

  void apply(const std::byte* in, int64_t line_bytes, std::byte* out) const override {
    const auto copy = [&](auto pixel) {
      for (const int64_t y : lines_) {
        for (const int64_t x : columns_) {
          std::memcpy(out, in + y * line_bytes + x * pixel, pixel);
          out += pixel;
        }
      }
    };
    pixel_ == 1 ? copy(kFixed<1>) : pixel_ == 3 ? copy(kFixed<3>) : copy(pixel_);
  }

 private:
  // It adds up the steps, since a centre on the edge of two pixels then falls as in Pillow.
  static std::vector<int64_t> sources(int64_t from, int64_t to) {
    const double step = static_cast<double>(from) / static_cast<double>(to);
    std::vector<int64_t> places(to);
    double centre = step / 2;
    for (int64_t& place : places) {
      place = std::min(from - 1, static_cast<int64_t>(std::exchange(centre, centre + step)));
    }
    return places;
  }

  std::vector<int64_t> lines_;
  std::vector<int64_t> columns_;
  int64_t pixel_;
};

template <class Count>
BATCHMILL_INLINED void widen_items(const std::uint8_t* __restrict in, Word* __restrict out,
                                   int64_t plane, int64_t pixels, Count channels) {
  for (int64_t x = 0; x < pixels; ++x) {
    for (int64_t c = 0; c < channels; ++c) {
      out[c * plane + x] = in[x * channels + c] << kFractionBits;
    }
  }
}

// The nearest whole grey level.
BATCHMILL_INLINED Word level_of(Word value) {
  constexpr Word kWhite = 255 << kFractionBits;
  constexpr Word kHalf = 1 << (kFractionBits - 1);
  return static_cast<Word>((value < kWhite ? value : kWhite) + kHalf) >> kFractionBits;
}

template <class Count>
BATCHMILL_INLINED void narrow_items(const Word* __restrict in, std::uint8_t* __restrict out,
                                    int64_t plane, int64_t pixels, Count channels) {
  for (int64_t x = 0; x < pixels; ++x) {
    for (int64_t c = 0; c < channels; ++c) out[x * channels + c] = level_of(in[c * plane + x]);
  }
}

// Pillow and torchvision round between their two passes, and models notice even that.
BATCHMILL_CLONED void round_to_levels(Word* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = level_of(values[i]) << kFractionBits;
}

// These move a line between pixels and planes that lie `plane` items apart.
BATCHMILL_CLONED void widen(const std::uint8_t* in, Word* out, int64_t plane, int64_t pixels,
                            int64_t channels) {
  if (channels == 1) return widen_items(in, out, plane, pixels, kFixed<1>);
  if (channels == 3) return widen_items(in, out, plane, pixels, kFixed<3>);
  widen_items(in, out, plane, pixels, channels);
}

BATCHMILL_CLONED void narrow(const Word* in, std::uint8_t* out, int64_t plane, int64_t pixels,
                             int64_t channels) {
  if (channels == 1) return narrow_items(in, out, plane, pixels, kFixed<1>);
  if (channels == 3) return narrow_items(in, out, plane, pixels, kFixed<3>);
  narrow_items(in, out, plane, pixels, channels);
}

// It filters each channel as a plane: first across, a band of lines at a time, and then down.
// `Sample` is Word for uint8, and float for all else.
template <class Sample>
class FilterResampler final : public Resampler {
 public:
  FilterResampler(Pair from, Pair to, DType dtype, int64_t channels, bool cubic)
      : from_(from),
        to_(to),
        dtype_(dtype),
        channels_(channels),
        across_(Filter::of({false, from[1], to[1], kBandLines, cubic, !kWords})),
        down_(Filter::of({true, from[0], to[0], to[1], cubic, !kWords})) {}

  void apply(const std::byte* in, int64_t line_bytes, std::byte* out) const override {
    thread_local std::array<WorkBuffer, 3> room;
    const int64_t top = down_->margin();
    const Planes band(room[0], channels_, kBandLines, from_[1] + 2 * across_->margin());
    const Planes narrowed(room[1], channels_, from_[0] + 2 * top + kBandLines, to_[1]);
    const Planes result(room[2], channels_, to_[0], to_[1]);
    std::fill_n(band.first, channels_ * band.size, Sample{});
    for (int64_t first = 0; first < from_[0]; first += kBandLines) {
      for (int64_t y = first; y < std::min(from_[0], first + kBandLines); ++y) {
        split(in + y * line_bytes, band.at(0, y - first) + across_->margin(), band.size);
      }
      filter(*across_, band, narrowed, top + first);
      if constexpr (kWords) {
        for (int64_t channel = 0; channel < channels_; ++channel) {
          round_to_levels(narrowed.at(channel, top + first), kBandLines * narrowed.line);
        }
      }
    }
    for (int64_t channel = 0; channel < channels_; ++channel) {
      std::fill_n(narrowed.at(channel, 0), top * narrowed.line, Sample{});
      std::fill_n(narrowed.at(channel, top + from_[0]), top * narrowed.line, Sample{});
    }
    filter(*down_, narrowed, result, 0);
    const int64_t out_line = to_[1] * channels_ * item_size(dtype_);
    for (int64_t y = 0; y < to_[0]; ++y) join(result.at(0, y), result.size, out + y * out_line);
  }

 private:
  static constexpr bool kWords = std::is_same_v<Sample, Word>;
  static constexpr int64_t kSampleBytes = sizeof(Sample);
  static constexpr int64_t kAlignedSamples = Filter::kAlignment / kSampleBytes;

  struct Planes {
    Planes(WorkBuffer& room, int64_t count, int64_t height, int64_t width)
        : line(ceil_div(width, kAlignedSamples) * kAlignedSamples),
          size(height * line),
          first(reinterpret_cast<Sample*>(room.take(count * size * kSampleBytes).data())) {}

    Sample* at(int64_t plane, int64_t y) const { return first + plane * size + y * line; }

    int64_t line;
    int64_t size;
    Sample* first;
  };

  // The results start at line `y` of `out`.
  void filter(const Filter& by, const Planes& in, const Planes& out, int64_t y) const {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      by.apply(reinterpret_cast<const std::byte*>(in.at(channel, 0)), in.line * kSampleBytes,
               reinterpret_cast<std::byte*>(out.at(channel, y)), out.line * kSampleBytes);
    }
  }

  void split(const std::byte* in, Sample* out, int64_t plane) const {
    if constexpr (kWords) {
      widen(reinterpret_cast<const std::uint8_t*>(in), out, plane, from_[1], channels_);
    } else {
      thread_local std::vector<float> line;
      line.resize(from_[1] * channels_);
      convert(in, dtype_, reinterpret_cast<std::byte*>(line.data()), DType::Float32,
              std::ssize(line));
      for (int64_t c = 0; c < channels_; ++c) {
        for (int64_t x = 0; x < from_[1]; ++x) out[c * plane + x] = line[x * channels_ + c];
      }
    }
  }

  void join(const Sample* in, int64_t plane, std::byte* out) const {
    if constexpr (kWords) {
      narrow(in, reinterpret_cast<std::uint8_t*>(out), plane, to_[1], channels_);
    } else {
      thread_local std::vector<float> line;
      line.resize(to_[1] * channels_);
      for (int64_t c = 0; c < channels_; ++c) {
        for (int64_t x = 0; x < to_[1]; ++x) line[x * channels_ + c] = in[c * plane + x];
      }
      if (is_integer(dtype_)) {
        for (float& value : line) value = std::nearbyint(value);
      }
      convert(reinterpret_cast<std::byte*>(line.data()), DType::Float32, out, dtype_,
              std::ssize(line));
    }
  }

  Pair from_;
  Pair to_;
  DType dtype_;
  int64_t channels_;
  std::shared_ptr<const Filter> across_;
  std::shared_ptr<const Filter> down_;
};

// Weighs colours by their alpha, so that those of clear pixels do not show at an edge.
class AlphaResampler final : public Resampler {
 public:
  AlphaResampler(Pair from, Pair to, int64_t channels, bool cubic)
      : from_(from),
        to_(to),
        channels_(channels),
        plain_(from, to, DType::UInt8, channels, cubic) {}

  void apply(const std::byte* in, int64_t line_bytes, std::byte* out) const override {
    thread_local WorkBuffer room;
    const int64_t line = from_[1] * channels_;
    std::byte* const weighted = room.take(from_[0] * line).data();
    for (int64_t y = 0; y < from_[0]; ++y)
      std::copy_n(in + y * line_bytes, line, weighted + y * line);
    change_colours(weighted, from_,
                   [](int colour, int alpha) { return (colour * alpha + 127) / 255; });
    plain_.apply(weighted, line, out);
    change_colours(out, to_, [](int colour, int alpha) {
      return alpha == 0 ? colour : std::min(255, colour * 255 / alpha);
    });
  }

 private:
  template <class Change>
  void change_colours(std::byte* pixels, Pair size, const Change& change) const {
    auto* pixel = reinterpret_cast<std::uint8_t*>(pixels);
    for (int64_t left = size[0] * size[1]; left > 0; --left, pixel += channels_) {
      for (int64_t c = 0; c < channels_ - 1; ++c) pixel[c] = change(pixel[c], pixel[channels_ - 1]);
    }
  }

  Pair from_;
  Pair to_;
  int64_t channels_;
  FilterResampler<Word> plain_;
};

}  // namespace

std::unique_ptr<Resampler> Resampler::make(Pair from, Pair to, const Frames& frames, DType dtype,
                                           Interpolation interpolation) {
  if (interpolation == Interpolation::Nearest || from == to) {
    return std::make_unique<NearestResampler>(from, to, frames.pixel_bytes);
  }
  const bool cubic = interpolation == Interpolation::Bicubic;
  const int64_t channels = frames.pixel_bytes / item_size(dtype);
  if (frames.has_alpha) return std::make_unique<AlphaResampler>(from, to, channels, cubic);
  if (dtype == DType::UInt8) {
    return std::make_unique<FilterResampler<Word>>(from, to, dtype, channels, cubic);
  }
  return std::make_unique<FilterResampler<float>>(from, to, dtype, channels, cubic);
}

}  // namespace batchmill::images
