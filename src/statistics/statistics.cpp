#include <algorithm>
#include <array>

#include "collate/images/frames.h"
#include "core/text.h"
#include "statistics/tally.h"

namespace batchmill {
namespace {

using namespace stats;

constexpr int64_t kResultBytes = 6 * 8;

std::string title_of(const std::string& field) { return "statistics of " + field; }

// A row's shape without its varying axes.
Shape fixed_axes(Shape shape) {
  std::erase(shape, kRaggedAxis);
  return shape;
}

struct ChannelAxis {
  int64_t channels;
  // The items that lie together in one channel.
  int64_t run;
};

ChannelAxis find_channel_axis(const FieldPass& pass, Channels given) {
  const Shape& shape = pass.field().shape;
  if (pass.field().kind == Kind::Sparse || shape.size() < 2) {
    fail<TypeError>("{}: per=\"channel\" needs images, but the field is {}", pass.origin(),
                    type_text(pass.field()));
  }
  if (shape.size() == 2) return {1, 1};
  const size_t first = shape.size() - 3;
  // Channels do not vary in number.
  const Channels found = given == Channels::Auto && shape[first] == kRaggedAxis
                             ? Channels::Last
                             : images::find_channels(pass.pipeline(), given, shape);
  if (found == Channels::Last) return {shape.back(), 1};
  if (found == Channels::Auto || shape[first] == kRaggedAxis) {
    fail<ValueError>("{}: cannot tell which axis of the shape {} has the channels; pass {}",
                     pass.origin(), shape_text(shape),
                     found == Channels::Auto ? "channels='first' or channels='last'"
                                             : "channels='last', since the first axis varies");
  }
  return {shape[first], product(std::span(shape).last(2))};
}

Statistics figures_of(const Tally& tally, int64_t groups, int64_t columns, const Shape& shape) {
  const auto array = [&](DType dtype) { return Array::empty(dtype, shape); };
  Statistics result{array(DType::Int64),   array(DType::Int64),   array(DType::Float64),
                    array(DType::Float64), array(DType::Float64), array(DType::Float64)};
  const auto count = result.count.values<int64_t>();
  const auto nonzero = result.nonzero.values<int64_t>();
  const auto mean = result.mean.values<double>();
  const auto var = result.var.values<double>();
  const auto min = result.min.values<double>();
  const auto max = result.max.values<double>();
  for (int64_t i = 0; i < groups * columns; ++i) {
    const Moments moments = tally.at(i / columns, i % columns);
    count[i] = moments.count;
    nonzero[i] = moments.nonzero;
    mean[i] = moments.mean();
    var[i] = moments.variance();
    min[i] = moments.count > 0 ? moments.min : kNaN;
    max[i] = moments.count > 0 ? moments.max : kNaN;
  }
  return result;
}

}  // namespace

Statistics statistics(const Dataset& dataset, const std::string& field,
                      const StatisticsOptions& options) {
  FieldPass pass(dataset, field, options.pass);
  std::optional<ChannelAxis> axis;
  if (options.per == Per::Channel) axis = find_channel_axis(pass, options.channels);
  Shape shape = axis ? Shape{axis->channels} : fixed_axes(pass.field().shape);
  const int64_t columns = product(shape);
  const Grouping groups(dataset, options.by);
  if (options.by) shape.insert(shape.begin(), groups.count());
  pass.reserve(product(shape), kTallyBytes + kResultBytes);
  std::unique_ptr<Tally> tally;
  if (axis) {
    tally = channel_tally(pass.field(), groups, axis->channels, axis->run);
    pass.run(title_of(field), std::bind_front(&Tally::add, tally.get()));
  } else {
    tally = tally_columns(pass, groups, title_of(field));
  }
  return figures_of(*tally, groups.count(), columns, shape);
}

RowStatistics row_statistics(const Dataset& dataset, const std::string& field,
                             const PassOptions& options) {
  FieldPass pass(dataset, field, options);
  pass.reserve(dataset.size(), 2 * 8);
  RowStatistics result{Array::empty(DType::Float64, {dataset.size()}),
                       Array::empty(DType::Int64, {dataset.size()})};
  const auto sums = result.sum.values<double>();
  const auto counts = result.nonzero.values<int64_t>();
  const int64_t width = width_of(pass.field());
  pass.run(title_of(field), [&](const Stretch& stretch, Executor& executor) {
    const Elements elements(stretch);
    executor.share(stretch.rows, ceil_div(stretch.rows, 64), [&](const Ranges& ranges) {
      std::array<double, kPieceItems> room;
      for_each_in(ranges, [&](int64_t row) {
        double total = 0;
        int64_t nonzero = 0;
        const int64_t end = elements.begin(row + 1) * width;
        for (int64_t at = elements.begin(row) * width; at < end; at += kPieceItems) {
          const std::span piece(room.data(), std::min(kPieceItems, end - at));
          elements.read(at, piece);
          for (const double value : piece) {
            total += value;
            nonzero += value != 0 ? 1 : 0;
          }
        }
        sums[stretch.first_row + row] = total;
        counts[stretch.first_row + row] = nonzero;
      });
    });
  });
  return result;
}

}  // namespace batchmill
