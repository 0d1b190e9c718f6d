#include "collate/pipeline.h"

#include <algorithm>
#include <array>

namespace batchmill {
namespace {

// Writing this much takes several times as long as waking a thread.
constexpr int64_t kRangeBytes = kMiB;

// Small elements of a ragged row go through a pass this many bytes at a time.
constexpr int64_t kPieceBytes = 16 * kKiB;

// Past this, the processor's own prefetching has caught up.
constexpr int64_t kPrefetchBytes = 4 * kKiB;

// Passes decide a batch's size in the budget, and through that the order. So a change here moves
// the rows of saved states.
bool fuses(const Pass& first, const Pass& second) {
  const Fusion before = first.fusion();
  const Fusion after = second.fusion();
  if (second.links()[0].fusion == Fusion::Opens) return false;
  if (before == Fusion::WholeRow) return second.links()[0].fusion == Fusion::InPlace;
  if (before == Fusion::Cast) return after == Fusion::Elements;
  return before == Fusion::Elements && (after == Fusion::Elements || after == Fusion::Cast);
}

int64_t element_bytes(const Field& field) {
  return product(Shape{width_of(field), item_size(field.dtype)});
}

Row row_at(const Rows& rows, int64_t slot) {
  Row row{rows.at(slot), rows.offsets_data ? rows.length(slot) : 1};
  if (rows.indices)
    visit_indices(rows, [&](auto* all) { row.indices = all + rows.offsets()[slot]; });
  return row;
}

// The rows that make up `range_bytes`, where all of them have `bytes`.
int64_t grain_of(int64_t rows, int64_t bytes, int64_t range_bytes) {
  return bytes <= range_bytes ? rows : share(rows, range_bytes, bytes) + 1;
}

}  // namespace

std::string row_site_text(const Column& column, int64_t row) {
  const RowSite site = column.site_of(row);
  return fmt::format("{}: row {}{}", site.origin, site.row,
                     site.row == row ? "" : fmt::format(" (row {} of the dataset)", row));
}

void BatchContext::share(int64_t rows, int64_t bytes, const Executor::Work& work) const {
  executor.share(rows, grain_of(rows, bytes, kRangeBytes), work);
}

Pass::Pass(std::vector<Link> links) : links_(std::move(links)), fusion_(links_.back().fusion) {
  int64_t largest = 1;
  for (size_t i = 0; i < links_.size(); ++i) {
    if (links_[i].fusion == Fusion::Elements || links_[i].fusion == Fusion::Opens)
      fusion_ = Fusion::Elements;
    if (links_[i].step && links_[i].fusion != Fusion::InPlace) first_direct_ = i;
    largest = std::max(largest, element_bytes(links_[i].result));
  }
  if (fusion_ != Fusion::Elements) return;
  piece_elements_ = result().kind == Kind::Ragged ? std::max<int64_t>(1, kPieceBytes / largest) : 1;
  for (const Link& link : std::span(links_).first(first_direct_)) {
    if (link.step)
      spare_bytes_ = std::max(spare_bytes_, piece_elements_ * element_bytes(link.result));
  }
}

Rows Pass::allocate(const Picked& input, Allocator& memory) const {
  if (result().kind == Kind::Dense) return Rows::allocate(result(), input.size(), nullptr, memory);
  const Step* const first = links_[0].step.get();
  const Array offsets = offsets_of(input.size(), memory, [&](int64_t i) {
    return first ? first->length(row_at(*input.rows, input.slots[i])) : input.length(i);
  });
  Rows out = Rows::allocate(result(), input.size(), offsets.data, memory);
  for (int64_t i = 0; is_matrix(result()) && i < input.size(); ++i) {
    std::copy_n(input.rows->sizes() + 2 * input.slots[i], 2, out.sizes() + 2 * i);
  }
  return out;
}

Rows Pass::apply(const Picked& input, const BatchContext& context) const {
  Rows out = allocate(input, context.memory);
  if (out.stride() == 0) return out;
  // Each thread that helps has scratch of its own, which stays a small part of the batch.
  const int64_t range_bytes =
      std::max(std::ranges::any_of(links_, &Link::slow) ? 0 : kRangeBytes, 8 * scratch_bytes());
  context.executor.share(out.count, grain_of(out.count, out.at(out.count) - out.at(0), range_bytes),
                         [&](const Ranges& ranges) { write(input, out, context, ranges); });
  return out;
}

void Pass::write(const Picked& input, const Rows& out, const BatchContext& context,
                 const Ranges& ranges) const {
  const std::array spare{context.memory.allocate(spare_bytes_),
                         context.memory.allocate(spare_bytes_)};
  const std::byte* const values = input.rows->values.get();
  const int64_t in_stride = input.rows->stride();
  const int64_t out_stride = out.stride();
  const bool opens = links_[0].fusion == Fusion::Opens;
  // Shuffled rows lie far apart.
  const int64_t prefetched = input.rows->offsets_data ? 0 : std::min(in_stride, kPrefetchBytes);
  for_each_in(ranges, [&](int64_t i) {
    const int64_t coming = input.slots[std::min(i + 1, input.size() - 1)] * in_stride;
    for (int64_t at = 0; at < prefetched; at += 64) __builtin_prefetch(values + coming + at);
    Row whole = opens ? Row{.stored = {input.rows, input.slots[i], context.numbers[i]}}
                      : row_at(*input.rows, input.slots[i]);
    if (out.indices) {
      visit_indices(out, [&]<class Index>(Index* all) {
        // Unpacked rows have wide indices. Narrowing them keeps `kIgnored` what it is.
        std::visit([&](const auto* in) { std::copy_n(in, whole.length, all + out.offsets()[i]); },
                   whole.indices);
        whole.indices = all + out.offsets()[i];
      });
    }
    // Even an empty row goes through once, since a step may make it longer.
    for (int64_t done = 0; done < std::max<int64_t>(1, whole.length); done += piece_elements_) {
      Row row{whole.values + done * in_stride,
              std::min(piece_elements_, whole.length - done),
              whole.indices,
              context.key,
              i,
              0,
              whole.stored};
      std::byte* const place = out.at(i) + done * out_stride;
      apply_steps(links_, first_direct_, row, {spare[0].get(), spare[1].get()}, place);
      if (row.values != place) std::copy_n(row.values, row.length * out_stride, place);
    }
  });
}

void FieldPipeline::add(Link link) {
  link.stream = key_of(link.draw, std::ranges::count(draws, link.draw), link.stream);
  if (link.draw != Draw::None) draws.push_back(link.draw);
  // A total is the same over summed genes only as long as no step has changed the values.
  if (link.adds_up) unselected = passes.empty() ? codec::Unselected::Sum : codec::Unselected::Keep;
  field = link.result;
  if (link.channels != Channels::Auto) channels = link.channels;
  Pass last({std::move(link)});
  for (; !passes.empty() && fuses(passes.back(), last); passes.pop_back()) {
    std::vector<Link> links = passes.back().links();
    links.insert(links.end(), last.links().begin(), last.links().end());
    last = Pass(std::move(links));
  }
  passes.push_back(std::move(last));
}

}  // namespace batchmill
