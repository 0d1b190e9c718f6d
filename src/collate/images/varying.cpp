#include "collate/images/varying.h"

#include <algorithm>
#include <array>

#include "core/held_messages.h"
#include "core/text.h"

namespace batchmill::images {

struct Varying {
  ColumnPtr column;
  OpenPicture open;
  Field usual;
  /// The row that has the usual image.
  int64_t usual_row = 0;
  /// How many of the pipeline's transforms came before the images had a size.
  size_t earlier_transforms = 0;
  bool has_alpha = false;

  std::string site(int64_t row) const { return row_site_text(*column, row); }
};

namespace {

// The usual image is looked for in this many rows. A damaged one fails with its own batch.
constexpr int64_t kSampledRows = 16;

int64_t bytes_of(const Field& field) { return product(field.shape) * item_size(field.dtype); }

std::string text_of(const Field& field) {
  return fmt::format("{} {}", dtype_name(field.dtype), shape_text(field.shape));
}

bool alike(const Field& a, const Field& b) { return a.shape == b.shape && a.dtype == b.dtype; }

// The steps of some transforms, for one size of image.
struct Fitted {
  Fitted(const Field& image, bool has_alpha, const std::vector<TransformPtr>& transforms) {
    FieldPipeline pipeline{.field = image, .channels = Channels::Last, .has_alpha = has_alpha};
    // What they have to say was said when they first joined the pipeline.
    HeldMessages().collect([&] {
      for (const TransformPtr& transform : transforms) pipeline.attach(transform);
    });
    result = pipeline.field;
    for (const Pass& pass : pipeline.passes) {
      std::ranges::copy_if(pass.links(), std::back_inserter(links),
                           [](const Link& link) { return link.step != nullptr; });
    }
    for (size_t i = 0; i + 1 < links.size(); ++i) {
      spare_bytes = std::max(spare_bytes, bytes_of(links[i].result));
    }
  }

  std::vector<Link> links;
  Field result;
  // The largest result of a step before the last.
  int64_t spare_bytes = 0;
};

class HeadStep final : public Step {
 public:
  HeadStep(std::shared_ptr<const Varying> varying, std::vector<TransformPtr> transforms)
      : varying_(std::move(varying)),
        transforms_(std::move(transforms)),
        usual_(varying_->usual, varying_->has_alpha, transforms_) {}

  bool apply(const Row& row, std::byte* out) const override {
    naming([&] { return varying_->site(row.stored.number); },
           [&] {
             const std::unique_ptr<Picture> picture =
                 varying_->open(*row.stored.rows, row.stored.slot);
             const Field image{.dtype = picture->dtype, .shape = picture->shape};
             if (alike(image, varying_->usual)) return run(*picture, usual_, row, out);
             run(*picture, fit(image, row.stored.number), row, out);
           });
    return true;
  }

 private:
  Fitted fit(const Field& image, int64_t row) const {
    std::optional<Fitted> fitted;
    try {
      fitted.emplace(image, varying_->has_alpha, transforms_);
    } catch (const Error& error) {
      fail<ValueError>("{}: {}", varying_->site(row), error.what());
    }
    if (alike(fitted->result, usual_.result)) return *std::move(fitted);
    const bool same_pixels =
        image.dtype == varying_->usual.dtype && image.shape.back() == varying_->usual.shape.back();
    fail<ValueError>(
        "{}: the images are of unequal {}: this one {} {}, but row {} {}. {}", varying_->site(row),
        same_pixels ? "size" : "channels or depth", transforms_.empty() ? "is" : "becomes",
        text_of(fitted->result), varying_->usual_row, text_of(usual_.result),
        same_pixels
            ? "Give them one size with Resize to (height, width), CenterCrop or RandomResizedCrop"
            : "Decode them with mode='RGB', 'L' or 'RGBA'");
  }

  static void run(Picture& picture, const Fitted& fitted, const Row& whole, std::byte* out) {
    thread_local std::array<WorkBuffer, 2> room;
    const std::vector<Link>& links = fitted.links;
    Row row{.batch_key = whole.batch_key, .place = whole.place};
    if (links.empty()) {
      row.values = picture.pixels(std::nullopt, out);
    } else {
      const int64_t bytes = product(picture.shape) * item_size(picture.dtype);
      const std::array spare{room[0].take(std::max(bytes, fitted.spare_bytes)).data(),
                             room[1].take(fitted.spare_bytes).data()};
      row.stream = links[0].stream;
      row.values = picture.pixels(links[0].step->reads(row), spare[0]);
      apply_steps(links, links.size() - 1, row, spare, out);
    }
    if (row.values != out) std::copy_n(row.values, bytes_of(fitted.result), out);
  }

  std::shared_ptr<const Varying> varying_;
  std::vector<TransformPtr> transforms_;
  Fitted usual_;
};

// A row that is ragged along both axes.
class StoredPicture final : public Picture {
 public:
  StoredPicture(const Field& field, const Rows& rows, int64_t slot) : values_(rows.at(slot)) {
    dtype = field.dtype;
    shape = field.shape;
    std::copy_n(rows.sizes() + 2 * slot, 2, shape.begin());
    if (product(shape) == 0) fail<Damage>("the image is empty");
  }

  const std::byte* pixels(std::optional<Rect> /*part*/, std::byte* /*room*/) override {
    return values_;
  }

 private:
  const std::byte* values_;
};

void find_usual(Varying& varying) {
  const int64_t rows = std::min(varying.column->rows(), kSampledRows);
  std::exception_ptr first_error;
  for (int64_t row = 0; row < rows; ++row) {
    try {
      const Rows stored = read_range(*varying.column, row, row + 1);
      const auto picture =
          naming([&] { return varying.site(row); }, [&] { return varying.open(stored, 0); });
      varying.usual = {.dtype = picture->dtype, .shape = picture->shape};
      varying.usual_row = row;
      varying.has_alpha = picture->has_alpha;
      return;
    } catch (const FormatError&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

// Puts one step in the place of all that the pipeline has.
void make_head(FieldPipeline& pipeline) {
  const auto since = std::span(pipeline.transforms).subspan(pipeline.varying->earlier_transforms);
  pipeline.passes.clear();
  pipeline.add({.step = std::make_shared<HeadStep>(pipeline.varying,
                                                   std::vector(since.begin(), since.end())),
                .result = pipeline.field,
                .fusion = Fusion::Opens,
                .slow = true});
}

void start(FieldPipeline& pipeline, Varying varying) {
  find_usual(varying);
  const std::string name = pipeline.field.name;
  pipeline.field = varying.usual;
  pipeline.field.name = name;
  if (varying.usual.shape.size() > 2) pipeline.channels = Channels::Last;
  pipeline.has_alpha = varying.has_alpha;
  pipeline.varying = std::make_shared<const Varying>(std::move(varying));
}

}  // namespace

void start_varying(FieldPipeline& pipeline, OpenPicture open, Field blank) {
  start(pipeline,
        {pipeline.column, std::move(open), std::move(blank), 0, pipeline.transforms.size()});
  make_head(pipeline);
}

void admit_ragged_images(FieldPipeline& pipeline) {
  const Field stored = pipeline.field;
  if (!is_matrix(stored) || stored.shape.size() > 3 || !pipeline.passes.empty()) return;
  Field blank{.dtype = stored.dtype, .shape = stored.shape};
  std::fill_n(blank.shape.begin(), 2, kBlankSide);
  const auto open = [stored](const Rows& rows, int64_t slot) {
    return std::make_unique<StoredPicture>(stored, rows, slot);
  };
  start(pipeline, {pipeline.column, open, std::move(blank), 0, pipeline.transforms.size() - 1});
}

void add_sizing(FieldPipeline& pipeline, Link link) {
  pipeline.add(std::move(link));
  if (pipeline.varying) make_head(pipeline);
}

}  // namespace batchmill::images
