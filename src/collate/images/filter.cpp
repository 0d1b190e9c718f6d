#include "collate/images/filter.h"

#include <zimg.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/lru.h"
#include "core/memory.h"

namespace batchmill::images {
namespace {

// Enough for every height and width that a crop of an ImageNet photograph has. A filter takes about
// 128 bytes for each result.
constexpr size_t kKeptFilters = 1024;
constexpr int64_t kLongestKept = 512;

void require(bool worked) {
  if (worked) return;
  std::array<char, 256> text{};
  zimg_get_last_error(text.data(), text.size());
  fail<Damage>("the image cannot be resized: {}", text.data());
}

// The triangle, or Catmull-Rom's cubic.
double weight_at(double distance, bool cubic) {
  const double x = std::abs(distance);
  if (!cubic) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

zimg_image_format format_of(const Filter::Kind& kind, int64_t length, int64_t margin) {
  zimg_image_format format;
  zimg_image_format_default(&format, ZIMG_API_VERSION);
  format.pixel_type = kind.floats ? ZIMG_PIXEL_FLOAT : ZIMG_PIXEL_WORD;
  format.pixel_range = ZIMG_RANGE_FULL;
  format.height = format.width = kind.breadth;
  (kind.vertical ? format.height : format.width) = length + 2 * margin;
  auto& region = format.active_region;
  region = {0, 0, static_cast<double>(kind.breadth), static_cast<double>(kind.breadth)};
  (kind.vertical ? region.top : region.left) = static_cast<double>(margin);
  (kind.vertical ? region.height : region.width) = static_cast<double>(length);
  return format;
}

}  // namespace

std::shared_ptr<const Filter> Filter::of(const Kind& kind) {
  if (kind.to > kLongestKept) return std::make_shared<const Filter>(kind);
  static Mutex mutex;
  // Threads may still be at work when the program exits.
  static auto* const kept = new Lru<Kind, std::shared_ptr<const Filter>>;
  {
    const std::lock_guard lock(mutex);
    if (const auto* known = kept->use(kind)) return *known;
  }
  auto filter = std::make_shared<const Filter>(kind);
  const std::lock_guard lock(mutex);
  return kept->put(kind, std::move(filter), kKeptFilters);
}

Filter::Filter(const Kind& kind) : kind_(kind) {
  if (kind.from != kind.to) find_gains();
  const zimg_image_format source = format_of(kind, kind.from, margin_);
  const zimg_image_format target = format_of(kind, kind.to, 0);
  zimg_graph_builder_params options;
  zimg_graph_builder_params_default(&options, ZIMG_API_VERSION);
  options.resample_filter = kind.cubic ? ZIMG_RESIZE_BICUBIC : ZIMG_RESIZE_BILINEAR;
  options.filter_param_a = 0;
  options.filter_param_b = 0.5;
  graph_.reset(zimg_filter_graph_build(&source, &target, &options), zimg_filter_graph_free);
  require(graph_ && zimg_filter_graph_get_tmp_size(graph_.get(), &work_bytes_) == 0);
}

void Filter::find_gains() {
  const double step = static_cast<double>(kind_.from) / static_cast<double>(kind_.to);
  const double stretch = std::max(1.0, step);
  const double reach = (kind_.cubic ? 2 : 1) * stretch;
  margin_ = static_cast<int64_t>(reach) + 2;
  for (int64_t i = 0; i < kind_.to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    if (centre - reach >= -1 && centre + reach <= static_cast<double>(kind_.from)) continue;
    double all = 0;
    double inside = 0;
    for (int64_t at = std::llround(centre) - margin_; at <= std::llround(centre) + margin_; ++at) {
      const double weight = weight_at((static_cast<double>(at) - centre) / stretch, kind_.cubic);
      all += weight;
      if (at >= 0 && at < kind_.from) inside += weight;
    }
    gains_.emplace_back(i, all / inside);
  }
}

template <class Sample>
void Filter::apply_gains(Sample* out, int64_t line) const {
  const auto [along, across] =
      kind_.vertical ? std::array<int64_t, 2>{line, 1} : std::array<int64_t, 2>{1, line};
  for (const auto& [place, gain] : gains_) {
    for (int64_t i = 0; i < kind_.breadth; ++i) {
      Sample& sample = out[place * along + i * across];
      const float scaled = sample * gain;
      sample = static_cast<Sample>(kind_.floats ? scaled : std::min(scaled + 0.5F, 65535.0F));
    }
  }
}

void Filter::apply(const std::byte* in, int64_t in_line_bytes, std::byte* out,
                   int64_t out_line_bytes) const {
  thread_local WorkBuffer work;
  zimg_image_buffer_const from{ZIMG_API_VERSION};
  zimg_image_buffer to{ZIMG_API_VERSION};
  from.plane[0] = {in, in_line_bytes, ZIMG_BUFFER_MAX};
  to.plane[0] = {out, out_line_bytes, ZIMG_BUFFER_MAX};
  require(zimg_filter_graph_process(graph_.get(), &from, &to, work.take(work_bytes_).data(),
                                    nullptr, nullptr, nullptr, nullptr) == 0);
  if (kind_.floats) return apply_gains(reinterpret_cast<float*>(out), out_line_bytes / 4);
  apply_gains(reinterpret_cast<std::uint16_t*>(out), out_line_bytes / 2);
}

}  // namespace batchmill::images
