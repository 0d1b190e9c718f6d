// A patch is cut in one of two places, with the same draws: by the column as it reads, where that
// saves reading, or else by a step.

#include "batchmill/patch.h"

#include <algorithm>

#include "collate/drawn_column.h"
#include "collate/images/frames.h"
#include "collate/images/varying.h"
#include "core/cropping.h"
#include "core/text.h"

namespace batchmill {
namespace {

constexpr int64_t kMostChannels = 4;

uint64_t seed_of(const Row& row) { return row.random().next(); }

// Copies the box of `size` at `start` out of an array of the shape `whole`, and returns its end.
std::byte* copy_box(const std::byte* in, std::span<const int64_t> whole,
                    std::span<const int64_t> start, std::span<const int64_t> size,
                    int64_t item_bytes, std::byte* out) {
  const int64_t step = product(whole.subspan(1)) * item_bytes;
  in += start[0] * step;
  if (std::ranges::equal(whole.subspan(1), size.subspan(1))) {
    return std::copy_n(in, size[0] * step, out);
  }
  for (int64_t i = 0; i < size[0]; ++i, in += step) {
    out = copy_box(in, whole.subspan(1), start.subspan(1), size.subspan(1), item_bytes, out);
  }
  return out;
}

class PatchStep final : public Step {
 public:
  PatchStep(ColumnPtr column, Field input, Cropping cropping, std::string name)
      : column_(std::move(column)),
        input_(std::move(input)),
        cropping_(std::move(cropping)),
        name_(std::move(name)) {}

  bool apply(const Row& row, std::byte* out) const override {
    Shape whole = input_.shape;
    const std::byte* in = row.values;
    const auto& [rows, slot, number] = row.stored;
    if (input_.kind == Kind::Ragged) {
      // Only a step that opens its row, to make a dense one, is shown all of it.
      if (rows) in = rows->at(slot);
      whole[0] = rows ? rows->length(slot) : row.length;
      if (is_matrix(input_)) std::copy_n(rows->sizes() + 2 * slot, 2, whole.begin());
    }
    Shape start(whole.size());
    Shape size = whole;
    const auto seed = cropping_.random ? std::optional(seed_of(row)) : std::nullopt;
    for (const AxisCut& cut : cropping_.cuts) {
      const size_t axis = whole.size() - 1 - cut.from_end;
      if (cut.size > whole[axis]) {
        fail<ValueError>("{} has the shape {}, which is too small for {}",
                         row_site_text(*column_, number), shape_text(whole), name_);
      }
      start[axis] = cut.start(whole[axis], seed);
      size[axis] = cut.size;
    }
    if (product(size) > 0) copy_box(in, whole, start, size, item_size(input_.dtype), out);
    return true;
  }

 private:
  ColumnPtr column_;
  Field input_;
  Cropping cropping_;
  std::string name_;
};

class Patch final : public OwnTransform {
 public:
  Patch(std::string field, std::vector<std::optional<int64_t>> shape, const PatchOptions& options)
      : OwnTransform(std::move(field)), shape_(std::move(shape)), options_(options) {
    const auto is_given = [](const std::optional<int64_t>& size) { return size.has_value(); };
    const auto is_bad = [](const std::optional<int64_t>& size) { return size.value_or(1) < 1; };
    if (std::ranges::none_of(shape_, is_given) || std::ranges::any_of(shape_, is_bad)) {
      fail<ValueError>("{}: expected sizes from 1, for at least one axis", describe());
    }
  }

  Call call() const override {
    std::vector<double> sizes;
    sizes.reserve(shape_.size());
    for (const auto& size : shape_) sizes.push_back(static_cast<double>(size.value_or(-1)));
    Call call{"Patch", {{"", std::move(sizes)}}};
    if (!options_.random) call.add("random", false);
    images::add_channels(call, options_.channels);
    if (options_.stream != 0) call.add("stream", options_.stream);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    const Field input = pipeline.field;
    if (input.kind != Kind::Dense && input.kind != Kind::Ragged) {
      fail<TypeError>("{}: expected a dense or ragged field, found {}", describe(),
                      type_text(input));
    }
    Cropping cropping = cropping_for(pipeline);
    Link link{.channels = options_.channels,
              .draw = options_.random ? Draw::Patch : Draw::None,
              .stream = options_.stream};
    if (options_.random) record(pipeline, cropping);
    if (std::optional<Field> dense = cropping.applied_to(input)) {
      link.result = *std::move(dense);
      if (crop_column(pipeline, cropping, link)) return;
      if (input.kind == Kind::Ragged) link.fusion = Fusion::Opens;
    } else {
      link.result = with_ragged_axis(input, cropping);
    }
    link.step = std::make_shared<PatchStep>(pipeline.column, input, cropping, describe());
    if (pipeline.varying && cropping.cuts.size() > 1)
      return images::add_sizing(pipeline, std::move(link));
    pipeline.add(std::move(link));
  }

 private:
  bool has_channels_last(const FieldPipeline& pipeline) const {
    const Shape& whole = pipeline.field.shape;
    if (options_.channels != Channels::Auto) return options_.channels == Channels::Last;
    if (whole.size() <= shape_.size()) return false;
    if (pipeline.channels != Channels::Auto) return pipeline.channels == Channels::Last;
    return whole.back() != kRaggedAxis && whole.back() <= kMostChannels &&
           whole.back() < shape_.back().value_or(0);
  }

  Cropping cropping_for(const FieldPipeline& pipeline) const {
    const Shape& whole = pipeline.field.shape;
    const size_t behind = has_channels_last(pipeline) ? 1 : 0;
    if (shape_.size() + behind > whole.size()) {
      fail<ValueError>("{}: the rows have the shape {}, which has too few axes", describe(),
                       shape_text(whole));
    }
    Cropping cropping{.random = options_.random};
    for (size_t i = 0; i < shape_.size(); ++i) {
      const std::optional<int64_t>& size = shape_[i];
      if (!size) continue;
      const size_t from_end = shape_.size() - 1 - i + behind;
      const int64_t own = whole[whole.size() - 1 - from_end];
      if (own != kRaggedAxis && *size > own) {
        fail<ValueError>(
            "{}: the rows have the shape {}, which is too small. The sizes are for the last axes, "
            "or with channels=\"last\" for those before the last",
            describe(), shape_text(whole));
      }
      cropping.cuts.push_back({from_end, *size, std::ssize(cropping.cuts)});
    }
    return cropping;
  }

  // For the collator, which compares the fields that share a draw.
  void record(FieldPipeline& pipeline, const Cropping& cropping) const {
    const Shape& whole = pipeline.field.shape;
    Shape lengths;
    for (const AxisCut& cut : cropping.cuts) {
      lengths.push_back(pipeline.varying ? kRaggedAxis : whole[whole.size() - 1 - cut.from_end]);
    }
    pipeline.patches.emplace_back(options_.stream, std::move(lengths));
  }

  // The result of cutting only the axes behind a ragged one.
  Field with_ragged_axis(const Field& input, const Cropping& cropping) const {
    if (is_matrix(input)) {
      fail<ValueError>("{}: the rows have the shape {}, so both of the first axes need a size",
                       describe(), shape_text(input.shape));
    }
    Field result = images::rearranged(input);
    for (const AxisCut& cut : cropping.cuts)
      result.shape.rbegin()[static_cast<int64_t>(cut.from_end)] = cut.size;
    return result;
  }

  // Leaves the cutting to the column, if that reads less.
  static bool crop_column(FieldPipeline& pipeline, Cropping cropping, const Link& link) {
    if (!pipeline.column || !pipeline.passes.empty() || pipeline.is_branch) return false;
    const ColumnPtr smaller = cropped(pipeline.column, cropping);
    if (!smaller || !cropping.saves) return false;
    // The pipeline counts the draw and gives it its stream, but has nothing left to do.
    pipeline.add(link);
    const uint64_t stream = std::exchange(pipeline.passes, {})[0].links()[0].stream;
    pipeline.column = cropping.random ? std::make_shared<DrawnColumn>(smaller, stream) : smaller;
    return true;
  }

  std::vector<std::optional<int64_t>> shape_;
  PatchOptions options_;
};

}  // namespace

void DrawnColumn::read_batch(const PlannedBatch& planned, int64_t first_slot, const Target& target,
                             ReadJob& job) const {
  for (int64_t i = 0; i < std::ssize(planned.rows); ++i) {
    // Controls are collated as a batch of their own.
    const bool is_control = i >= planned.served();
    seed_in(job) = seed_of({.batch_key = is_control ? key_of(planned.key, 1) : planned.key,
                            .place = is_control ? i - planned.served() : i,
                            .stream = stream_});
    const Run run{planned.rows[i], 1, first_slot + i};
    base().read({&run, 1}, target, job);
  }
  seed_in(job).reset();
}

TransformPtr patch(std::string field, std::vector<std::optional<int64_t>> shape,
                   const PatchOptions& options) {
  return std::make_shared<Patch>(std::move(field), std::move(shape), options);
}

}  // namespace batchmill
