// zimg filters one aligned plane at a time, and mirrors it at the edges. Pillow and torchvision
// leave out what lies beyond an edge, and scale up the other weights. To give their values, each
// channel is copied into a frame of zeros, and the pixels that reach into it are scaled afterwards.

#include "collate/images/resampler.h"

#include <zimg.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/cloned.h"
#include "core/dtype.h"

namespace batchmill::images {
namespace {

using Word = std::uint16_t;

constexpr int64_t kAlignment = 64;
constexpr int64_t kFewColumns = 32;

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

// The triangle, or Catmull-Rom's cubic.
double filter_weight(double distance, bool cubic) {
  const double x = std::abs(distance);
  if (!cubic) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

// One direction of a resize.
struct Axis {
  Axis(int64_t from, int64_t to, bool cubic) : from(from), to(to) {
    if (from == to) return;
    const double step = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = std::max(1.0, step);
    const double reach = (cubic ? 2 : 1) * stretch;
    margin = static_cast<int64_t>(reach) + 2;
    for (int64_t i = 0; i < to; ++i) {
      const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
      if (centre - reach >= -1 && centre + reach <= static_cast<double>(from)) continue;
      double all = 0;
      double inside = 0;
      for (int64_t at = std::llround(centre) - margin; at <= std::llround(centre) + margin; ++at) {
        const double weight = filter_weight((static_cast<double>(at) - centre) / stretch, cubic);
        all += weight;
        if (at >= 0 && at < from) inside += weight;
      }
      gains.emplace_back(i, all / inside);
    }
  }

  int64_t framed() const { return from + 2 * margin; }

  int64_t from;
  int64_t to;
  /// The zeros on either side.
  int64_t margin = 0;
  /// The results that reach into them, each with the factor that makes up for it.
  std::vector<std::pair<int64_t, float>> gains;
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

template <class Count>
BATCHMILL_INLINED void narrow_items(const Word* __restrict in, std::uint8_t* __restrict out,
                                    int64_t plane, int64_t pixels, Count channels) {
  constexpr Word kWhite = 255 << kFractionBits;
  constexpr Word kHalf = 1 << (kFractionBits - 1);
  for (int64_t x = 0; x < pixels; ++x) {
    for (int64_t c = 0; c < channels; ++c) {
      const Word value = in[c * plane + x];
      out[x * channels + c] =
          static_cast<Word>((value < kWhite ? value : kWhite) + kHalf) >> kFractionBits;
    }
  }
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

void require(bool worked) {
  if (worked) return;
  std::array<char, 256> text{};
  zimg_get_last_error(text.data(), text.size());
  fail<Damage>("the image cannot be resized: {}", text.data());
}

/// `Sample` is Word for uint8, and float for all else.
template <class Sample>
class FilterResampler final : public Resampler {
 public:
  FilterResampler(Pair from, Pair to, DType dtype, int64_t channels, bool cubic)
      : down_(from[0], to[0], cubic),
        across_(from[1], to[1], cubic),
        dtype_(dtype),
        channels_(channels) {
    zimg_image_format source = format(down_.framed(), across_.framed());
    source.active_region = {static_cast<double>(across_.margin), static_cast<double>(down_.margin),
                            static_cast<double>(from[1]), static_cast<double>(from[0])};
    const zimg_image_format target = format(to[0], to[1]);
    zimg_graph_builder_params options;
    zimg_graph_builder_params_default(&options, ZIMG_API_VERSION);
    options.resample_filter = cubic ? ZIMG_RESIZE_BICUBIC : ZIMG_RESIZE_BILINEAR;
    options.filter_param_a = 0;
    options.filter_param_b = 0.5;
    // zimg 3.0's vector code goes wrong where a long vertical filter runs over a few columns.
    if (from[0] > to[0] && (from[1] < kFewColumns || 4 * from[1] < to[1])) {
      options.cpu_type = ZIMG_CPU_NONE;
    }
    graph_.reset(zimg_filter_graph_build(&source, &target, &options));
    require(graph_ && zimg_filter_graph_get_tmp_size(graph_.get(), &work_bytes_) == 0);
  }

  void apply(const std::byte* in, int64_t line_bytes, std::byte* out) const override {
    thread_local std::array<WorkBuffer, 3> room;
    const Planes source(room[0], channels_, down_.framed(), across_.framed());
    const Planes target(room[1], channels_, down_.to, across_.to);
    for (int64_t y = 0; y < down_.from; ++y) {
      split(in + y * line_bytes, source.at(0, down_.margin + y) + across_.margin, source.size);
    }
    for (int64_t channel = 0; channel < channels_; ++channel) {
      clear_frame(source, channel);
      zimg_image_buffer_const from{ZIMG_API_VERSION};
      zimg_image_buffer to{ZIMG_API_VERSION};
      from.plane[0] = {source.at(channel, 0), source.line * kSampleBytes, ZIMG_BUFFER_MAX};
      to.plane[0] = {target.at(channel, 0), target.line * kSampleBytes, ZIMG_BUFFER_MAX};
      require(zimg_filter_graph_process(graph_.get(), &from, &to, room[2].take(work_bytes_).data(),
                                        nullptr, nullptr, nullptr, nullptr) == 0);
      apply_gains(target, channel);
    }
    const int64_t out_line = across_.to * channels_ * item_size(dtype_);
    for (int64_t y = 0; y < down_.to; ++y) join(target.at(0, y), target.size, out + y * out_line);
  }

 private:
  static constexpr bool kWords = std::is_same_v<Sample, Word>;
  static constexpr int64_t kSampleBytes = sizeof(Sample);

  struct Planes {
    Planes(WorkBuffer& room, int64_t count, int64_t height, int64_t width)
        : line(ceil_div(width * kSampleBytes, kAlignment) * kAlignment / kSampleBytes),
          size(height * line),
          first(reinterpret_cast<Sample*>(room.take(count * size * kSampleBytes).data())) {}

    Sample* at(int64_t plane, int64_t y) const { return first + plane * size + y * line; }

    int64_t line;
    int64_t size;
    Sample* first;
  };

  static zimg_image_format format(int64_t height, int64_t width) {
    zimg_image_format format;
    zimg_image_format_default(&format, ZIMG_API_VERSION);
    format.height = height;
    format.width = width;
    format.pixel_type = kWords ? ZIMG_PIXEL_WORD : ZIMG_PIXEL_FLOAT;
    format.pixel_range = ZIMG_RANGE_FULL;
    return format;
  }

  void clear_frame(const Planes& source, int64_t channel) const {
    // What lies between the pixels of one line and those of the next.
    Sample* gap = source.at(channel, 0);
    for (int64_t y = 0; y < down_.from; ++y) {
      Sample* const pixels = source.at(channel, down_.margin + y) + across_.margin;
      std::fill(gap, pixels, Sample{});
      gap = pixels + across_.from;
    }
    std::fill(gap, source.at(channel + 1, 0), Sample{});
  }

  void apply_gains(const Planes& target, int64_t channel) const {
    const auto scale = [](Sample& sample, float gain) {
      sample =
          static_cast<Sample>(kWords ? std::min(sample * gain + 0.5F, 65535.0F) : sample * gain);
    };
    for (const auto& [y, gain] : down_.gains) {
      for (Sample& sample : std::span(target.at(channel, y), across_.to)) scale(sample, gain);
    }
    for (const auto& [x, gain] : across_.gains) {
      for (int64_t y = 0; y < down_.to; ++y) scale(target.at(channel, y)[x], gain);
    }
  }

  void split(const std::byte* in, Sample* out, int64_t plane) const {
    if constexpr (kWords) {
      widen(reinterpret_cast<const std::uint8_t*>(in), out, plane, across_.from, channels_);
    } else {
      thread_local std::vector<float> line;
      line.resize(across_.from * channels_);
      convert(in, dtype_, reinterpret_cast<std::byte*>(line.data()), DType::Float32,
              std::ssize(line));
      for (int64_t c = 0; c < channels_; ++c) {
        for (int64_t x = 0; x < across_.from; ++x) out[c * plane + x] = line[x * channels_ + c];
      }
    }
  }

  void join(const Sample* in, int64_t plane, std::byte* out) const {
    if constexpr (kWords) {
      narrow(in, reinterpret_cast<std::uint8_t*>(out), plane, across_.to, channels_);
    } else {
      thread_local std::vector<float> line;
      line.resize(across_.to * channels_);
      for (int64_t c = 0; c < channels_; ++c) {
        for (int64_t x = 0; x < across_.to; ++x) line[x * channels_ + c] = in[c * plane + x];
      }
      if (is_integer(dtype_)) {
        for (float& value : line) value = std::nearbyint(value);
      }
      convert(reinterpret_cast<std::byte*>(line.data()), DType::Float32, out, dtype_,
              std::ssize(line));
    }
  }

  Axis down_;
  Axis across_;
  DType dtype_;
  int64_t channels_;
  std::unique_ptr<zimg_filter_graph, decltype(&zimg_filter_graph_free)> graph_{
      nullptr, zimg_filter_graph_free};
  size_t work_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Resampler> Resampler::make(Pair from, Pair to, DType dtype, int64_t channels,
                                           Interpolation interpolation) {
  if (interpolation == Interpolation::Nearest || from == to) {
    return std::make_unique<NearestResampler>(from, to, channels * item_size(dtype));
  }
  const bool cubic = interpolation == Interpolation::Bicubic;
  if (dtype == DType::UInt8) {
    return std::make_unique<FilterResampler<Word>>(from, to, dtype, channels, cubic);
  }
  return std::make_unique<FilterResampler<float>>(from, to, dtype, channels, cubic);
}

}  // namespace batchmill::images
