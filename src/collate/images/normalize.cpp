#include <algorithm>
#include <cmath>

#include "collate/images/frames.h"
#include "core/cloned.h"
#include "core/dtype.h"
#include "core/host.h"
#include "core/text.h"

namespace batchmill {
namespace images {
namespace {

using Figures = std::vector<double>;

// Long enough for the vector loop to pay, and short enough to stay in the first-level cache.
constexpr int64_t kTileItems = 256;

// It divides, where multiplying by the inverse would differ from NumPy in the last bit.
template <class In, class Out>
BATCHMILL_INLINED void standardize(const In* __restrict in, Out* __restrict out, int64_t count,
                                   const Out* mean, const Out* deviation) {
  for (int64_t i = 0; i < count; ++i) out[i] = (static_cast<Out>(in[i]) - mean[i]) / deviation[i];
}

// The usual types get the instructions of the processor that they run on.
BATCHMILL_CLONED void standardize(const std::uint8_t* in, float* out, int64_t count,
                                  const float* mean, const float* deviation) {
  standardize<>(in, out, count, mean, deviation);
}

BATCHMILL_CLONED void standardize(const float* in, float* out, int64_t count, const float* mean,
                                  const float* deviation) {
  standardize<>(in, out, count, mean, deviation);
}

template <class T>
BATCHMILL_INLINED void clip(T* values, int64_t count, T limit) {
  for (int64_t i = 0; i < count; ++i) values[i] = std::min(std::max(values[i], -limit), limit);
}

BATCHMILL_CLONED void clip(float* values, int64_t count, float limit) {
  clip<>(values, count, limit);
}

// The figures are laid out item by item in *tiles*, so that one loop serves every layout. Channels
// that lie in long runs get a tile each; otherwise one tile repeats them all.
template <class In, class Out>
class NormalizeStep final : public Step {
 public:
  /// An element has `items` items, and the channel changes after each `run` of them.
  NormalizeStep(const Figures& mean, const Figures& deviation, int64_t items, int64_t run,
                std::optional<double> limit)
      : items_(items), limit_(limit) {
    const int64_t channels = std::ssize(mean);
    if (channels > 1 && run >= kTileItems) {
      tiles_ = channels;
      tile_items_ = kTileItems;
      run_ = std::exchange(run, kTileItems);
    } else {
      if (channels == 1) run = 1;
      tile_items_ = ceil_div(kTileItems, channels * run) * channels * run;
    }
    for (int64_t i = 0; i < tiles_ * tile_items_; ++i) {
      mean_.push_back(static_cast<Out>(mean[i / run % channels]));
      deviation_.push_back(static_cast<Out>(deviation[i / run % channels]));
    }
  }

  bool apply(const Row& row, std::byte* out) const override {
    const int64_t total = row.length * items_;
    const int64_t run = tiles_ > 1 ? run_ : total;
    for (int64_t start = 0; start < total; start += run) {
      const int64_t tile = start / run % tiles_ * tile_items_;
      for (int64_t at = start; at < start + run; at += tile_items_) {
        Out* const results = reinterpret_cast<Out*>(out) + at;
        const int64_t count = std::min(tile_items_, start + run - at);
        standardize(reinterpret_cast<const In*>(row.values) + at, results, count, &mean_[tile],
                    &deviation_[tile]);
        if (limit_) clip(results, count, static_cast<Out>(*limit_));
      }
    }
    return true;
  }

 private:
  int64_t items_;
  std::optional<double> limit_;
  int64_t run_ = 0;
  int64_t tiles_ = 1;
  int64_t tile_items_ = 0;
  std::vector<Out> mean_;
  std::vector<Out> deviation_;
};

// Makes a sparse row dense in the thread's scratch, and gives that to a step for dense rows.
template <class T>
class DensifyingStep final : public Step {
 public:
  DensifyingStep(const Field& from, std::shared_ptr<const Step> next)
      : from_(from.dtype), width_(from.shape[0]), next_(std::move(next)) {}

  bool apply(const Row& row, std::byte* out) const override {
    thread_local std::vector<T> scratch;
    // The place after the last column takes the ignored entries.
    scratch.assign(width_ + 1 + row.length, T{});
    T* const dense = scratch.data();
    T* const stored = dense + width_ + 1;
    convert(row.values, from_, reinterpret_cast<std::byte*>(stored), dtype_of<T>(), row.length);
    const auto scatter = [&](const auto* indices) {
      for (int64_t i = 0; i < row.length; ++i) {
        dense[std::min<int64_t>(indices[i], width_)] += stored[i];
      }
    };
    std::visit(scatter, row.indices);
    return next_->apply({reinterpret_cast<const std::byte*>(dense)}, out);
  }

 private:
  DType from_;
  int64_t width_;
  std::shared_ptr<const Step> next_;
};

Call::Value one_or_all(const Figures& figures) {
  return figures.size() == 1 ? Call::Value(figures[0]) : Call::Value(figures);
}

class Normalize final : public OwnTransform {
 public:
  Normalize(std::string field, Figures mean, Figures deviation, const NormalizeOptions& options)
      : OwnTransform(std::move(field)),
        mean_(std::move(mean)),
        deviation_(std::move(deviation)),
        options_(options) {
    const auto finite = [](double value) { return std::isfinite(value); };
    const auto positive = [](double value) { return std::isfinite(value) && value > 0; };
    if (mean_.empty() || deviation_.empty() ||
        (mean_.size() != deviation_.size() && std::min(mean_.size(), deviation_.size()) > 1)) {
      fail<ValueError>("{}: expected one mean and one std, or one for each channel", describe());
    }
    if (!std::ranges::all_of(mean_, finite) || !std::ranges::all_of(deviation_, positive) ||
        !positive(options.max_value.value_or(1))) {
      fail<ValueError>("{}: expected finite figures, with std and max_value above 0{}", describe(),
                       std::ranges::count(deviation_, 0) > 0
                           ? "; give a constant gene or channel a std of 1"
                           : "");
    }
    if (!positive(options.clip.value_or(1))) {
      fail<ValueError>("{}: expected a finite clip above 0", describe());
    }
  }

  Call call() const override {
    Call call{"Normalize", {{"", one_or_all(mean_)}, {"", one_or_all(deviation_)}}};
    if (options_.max_value) call.add("max_value", *options_.max_value);
    add_channels(call, options_.channels);
    if (options_.clip) call.add("clip", *options_.clip);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const bool is_sparse = pipeline.field.kind == Kind::Sparse;
    const Shape shape = is_sparse ? pipeline.field.shape : element_shape(pipeline.field, *this);
    const DType stored = pipeline.field.dtype;
    if (is_complex(stored) || pipeline.field.categories) {
      fail<TypeError>("{}: expected real numbers, found {}", describe(), type_text(pipeline.field));
    }
    if (is_sparse) return attach_to_sparse(pipeline);
    if (stored == DType::UInt8 && !options_.max_value && std::ranges::max(mean_) < 1 &&
        std::ranges::max(deviation_) < 1) {
      warn(fmt::format(
          "{}: the figures look like fractions, but are applied to uint8 values as they are. Pass "
          "max_value=255 to scale as torchvision's ToTensor does, or max_value=1 if this is meant",
          describe()));
    }
    const Channels channels = count() == 1 ? options_.channels : find_axis(pipeline, shape);
    const int64_t items = product(shape);
    const int64_t run =
        count() > 1 && channels == Channels::First
            ? std::max<int64_t>(1, product(std::span(shape).subspan(first_axis(shape) + 1)))
            : 1;
    if (stored != DType::UInt8 && stored != DType::Float64) pipeline.add_cast(DType::Float32);
    Link link{.result = pipeline.field, .channels = shape.size() >= 3 ? channels : Channels::Auto};
    link.result.dtype = stored == DType::Float64 ? DType::Float64 : DType::Float32;
    link.result.enum_values.clear();
    link.step = stored == DType::UInt8     ? step<std::uint8_t, float>(items, run)
                : stored == DType::Float64 ? step<double, double>(items, run)
                                           : step<float, float>(items, run);
    pipeline.add(std::move(link));
    if (stored == DType::Float16) pipeline.add_cast(stored);
  }

 private:
  int64_t count() const { return std::max(std::ssize(mean_), std::ssize(deviation_)); }

  void attach_to_sparse(FieldPipeline& pipeline) const {
    const Field field = pipeline.field;
    const int64_t width = field.shape[0];
    if (count() != 1 && count() != width) {
      fail<ValueError>("{}: expected one figure, or one for each of the {} columns, found {}",
                       describe(), width, count());
    }
    Link link{.result = field, .fusion = Fusion::None};
    link.result.kind = Kind::Dense;
    if (field.dtype == DType::Float64) {
      link.step = std::make_shared<DensifyingStep<double>>(field, step<double, double>(width, 1));
    } else {
      link.step = std::make_shared<DensifyingStep<float>>(field, step<float, float>(width, 1));
      link.result.dtype = DType::Float32;
    }
    pipeline.add(std::move(link));
    if (field.dtype == DType::Float16) pipeline.add_cast(field.dtype);
  }

  static size_t first_axis(const Shape& shape) { return std::max<size_t>(shape.size(), 3) - 3; }

  // The number of figures tells where the channels are, unless both ends have that many.
  Channels find_axis(const FieldPipeline& pipeline, const Shape& shape) const {
    // Sizes play no part here: an axis of 3 is no sign of channels when there are 5 figures.
    const Channels known = find_channels(pipeline, options_.channels, {});
    const bool first =
        !shape.empty() && known != Channels::Last && shape[first_axis(shape)] == count();
    const bool last = !shape.empty() && known != Channels::First && shape.back() == count();
    if (first && last && shape.size() > 1) refuse_unknown_channels(pipeline.field, *this);
    if (!first && !last) {
      fail<ValueError>("{}: the shape {} does not have {} channels", describe(),
                       shape_text(pipeline.field.shape), count());
    }
    return last ? Channels::Last : Channels::First;
  }

  template <class In, class Out>
  std::shared_ptr<const Step> step(int64_t items, int64_t run) const {
    const auto scaled = [&](Figures figures) {
      figures.resize(count(), Figures::value_type{figures.back()});
      for (double& figure : figures) figure *= options_.max_value.value_or(1);
      return figures;
    };
    return std::make_shared<NormalizeStep<In, Out>>(scaled(mean_), scaled(deviation_), items, run,
                                                    options_.clip);
  }

  Figures mean_;
  Figures deviation_;
  NormalizeOptions options_;
};

}  // namespace
}  // namespace images

TransformPtr normalize(std::string field, std::vector<double> mean, std::vector<double> deviation,
                       const NormalizeOptions& options) {
  return std::make_shared<images::Normalize>(std::move(field), std::move(mean),
                                             std::move(deviation), options);
}

}  // namespace batchmill
