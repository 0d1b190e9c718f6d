#include "collate/images/chain.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "collate/cast.h"
#include "collate/images/kernels.h"
#include "core/random.h"
#include "core/text.h"

namespace batchmill::images {
namespace {

// Small elements of a ragged row go through the chain this many bytes at a time.
constexpr int64_t kPieceBytes = 16 * kKiB;

// Past this, the processor's own prefetching has caught up.
constexpr int64_t kPrefetchBytes = 4 * kKiB;

int64_t element_bytes(const Field& field) {
  return product(Shape{width_of(field), item_size(field.dtype)});
}

class CastOperation final : public Operation {
 public:
  CastOperation(const Field& from, DType to) : from_(from.dtype), to_(to), items_(width_of(from)) {}

  bool apply(const std::byte* in, std::byte* out, int64_t count, uint64_t /*key*/) const override {
    cast_items(in, from_, out, to_, count * items_);
    return true;
  }

 private:
  DType from_;
  DType to_;
  int64_t items_;
};

Link cast_link(const Field& from, DType to) {
  Link link{std::make_shared<CastOperation>(from, to), from};
  link.result.dtype = to;
  return link;
}

class Chain final : public Step {
 public:
  explicit Chain(std::vector<Link> links) : links_(std::move(links)) {
    int64_t largest = 1;
    for (const Link& link : links_) {
      if (link.operation) working_.push_back(&link);
      largest = std::max(largest, element_bytes(link.result));
    }
    if (result().kind == Kind::Ragged) piece_ = std::max<int64_t>(1, kPieceBytes / largest);
    // The last operation writes to the batch.
    for (size_t i = 0; i + 1 < working_.size(); ++i) {
      spare_bytes_ = std::max(spare_bytes_, piece_ * element_bytes(working_[i]->result));
    }
  }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  const std::vector<Link>& links() const { return links_; }

  Rows apply(const Picked& input, const BatchContext& context) const override {
    Rows out = rows_like(input, result(), context.memory);
    const int64_t in_stride = input.rows->stride();
    const int64_t out_stride = out.stride();
    if (out_stride == 0) return out;
    const std::array spare{context.memory.allocate(spare_bytes_),
                           context.memory.allocate(spare_bytes_)};
    const bool dense = result().kind == Kind::Dense;
    for (int64_t i = 0; i < input.size(); ++i) {
      if (dense && i + 1 < input.size()) prefetch(input.at(i + 1), in_stride);
      const uint64_t key = key_of(context.key, i);
      const int64_t length = dense ? 1 : input.length(i);
      for (int64_t done = 0; done < length; done += piece_) {
        const int64_t count = std::min(piece_, length - done);
        std::byte* place = out.at(i) + done * out_stride;
        const std::byte* now = input.at(i) + done * in_stride;
        for (const Link* link : working_) {
          std::byte* next =
              link == working_.back() ? place : spare[now == spare[0].get() ? 1 : 0].get();
          if (link->operation->apply(now, next, count, mix(key + link->stream))) now = next;
        }
        if (now != place) std::memcpy(place, now, count * out_stride);
      }
    }
    return out;
  }

  int64_t scratch_bytes() const override { return 2 * spare_bytes_; }

  std::shared_ptr<const Step> with_cast(DType dtype) const override {
    std::vector<Link> links = links_;
    links.push_back(cast_link(result(), dtype));
    return std::make_shared<Chain>(std::move(links));
  }

 private:
  const Field& result() const { return links_.back().result; }

  // Shuffled rows lie far apart.
  static void prefetch(const std::byte* row, int64_t bytes) {
    for (int64_t at = 0; at < std::min(bytes, kPrefetchBytes); at += 64)
      __builtin_prefetch(row + at);
  }

  std::vector<Link> links_;
  std::vector<const Link*> working_;
  int64_t piece_ = 1;
  int64_t spare_bytes_ = 0;
};

std::vector<Link> all_links(const FieldPipeline& pipeline) {
  std::vector<Link> links;
  for (const auto& step : pipeline.steps) {
    if (const auto* chain = dynamic_cast<const Chain*>(step.get())) {
      links.insert(links.end(), chain->links().begin(), chain->links().end());
    }
  }
  return links;
}

}  // namespace

void append(FieldPipeline& pipeline, Link link) {
  const auto earlier = std::ranges::count(all_links(pipeline), link.draw, &Link::draw);
  link.stream = key_of(link.draw, earlier, link.stream);
  std::vector<Link> links{std::move(link)};
  while (!pipeline.steps.empty() && is_cast(*pipeline.steps.back())) {
    const DType dtype = pipeline.field().dtype;
    pipeline.drop_last();
    links.insert(links.begin(), cast_link(pipeline.field(), dtype));
  }
  if (!pipeline.steps.empty()) {
    if (const auto* chain = dynamic_cast<const Chain*>(pipeline.steps.back().get())) {
      links.insert(links.begin(), chain->links().begin(), chain->links().end());
      pipeline.drop_last();
    }
  }
  const Field result = links.back().result;
  pipeline.add(std::make_shared<Chain>(std::move(links)), result);
}

void append_cast(FieldPipeline& pipeline, DType dtype) {
  if (pipeline.field().dtype != dtype) append(pipeline, cast_link(pipeline.field(), dtype));
}

Shape element_shape(const Field& field, const Transform& transform) {
  if (field.kind != Kind::Dense && field.kind != Kind::Ragged) {
    fail<TypeError>("{}: expected a dense or ragged field, found {}", transform.describe(),
                    type_text(field));
  }
  return {field.shape.begin() + std::ranges::count(field.shape, kRaggedAxis), field.shape.end()};
}

Channels find_channels(const FieldPipeline& pipeline, Channels given, const Shape& shape) {
  if (given != Channels::Auto) return given;
  Channels known = Channels::Auto;
  for (const Link& link : all_links(pipeline)) {
    if (link.channels != Channels::Auto) known = link.channels;
  }
  if (known != Channels::Auto || shape.size() < 3) return known;
  const auto likelihood = [](int64_t size) {
    return size == 1 || size == 3 ? 2 : size <= 4 ? 1 : 0;
  };
  const int first = likelihood(shape[shape.size() - 3]);
  const int last = likelihood(shape.back());
  return first > last ? Channels::First : last > first ? Channels::Last : Channels::Auto;
}

std::string channels_argument(Channels channels) {
  if (channels == Channels::Auto) return {};
  return fmt::format(", channels='{}'", channels == Channels::First ? "first" : "last");
}

void refuse_unknown_channels(const Field& field, const Transform& transform) {
  fail<ValueError>(
      "{}: the shape {} does not tell which axis has the channels; pass channels='first' or "
      "channels='last'",
      transform.describe(), shape_text(field.shape));
}

}  // namespace batchmill::images
