#include "dataset/concat_column.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/cropping.h"
#include "dataset/provenance.h"

namespace batchmill {
namespace {

class ConcatColumn final : public Column, public Traceable, public Croppable {
 public:
  ConcatColumn(Field field, std::vector<ConcatPart> parts, std::vector<int64_t> starts)
      : Column(std::move(field), starts.back(), parts[0].column->origin()),
        parts_(std::move(parts)),
        starts_(std::move(starts)) {}

  Layout layout() const override {
    return layout_.get([&] {
      Layout layout{.in_memory = true};
      double weighted = 0;
      for (const ConcatPart& part : parts_) {
        const Layout own = part.column->layout();
        const auto count = static_cast<double>(part.column->rows());
        layout.absorb(own);
        // Parts whose rows are stored apart must not hide how coarse the others are.
        weighted += count * own.chunk_rows;
        layout.staging_bytes = std::max(layout.staging_bytes, own.staging_bytes);
        if (layout.notes.size() > kMostNotes) layout.notes.resize(kMostNotes);
      }
      if (rows() > 0) layout.chunk_rows = std::max(1.0, weighted / static_cast<double>(rows()));
      return layout;
    });
  }

  Blocks blocks(int64_t block_rows) const override { return cut(&Column::blocks, block_rows); }
  Blocks whole_blocks(int64_t block_rows) const override {
    return cut(&Column::whole_blocks, block_rows);
  }

  Blocks cut(Cut of_part, int64_t block_rows) const {
    Blocks blocks;
    std::vector<int64_t> order;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Blocks own = (*parts_[i].column.*of_part)(block_rows);
      for (const int64_t end : own.ends) blocks.ends.push_back(starts_[i] + end);
      if (!own.order) continue;
      if (order.empty()) {
        order.resize(rows());
        std::iota(order.begin(), order.end(), 0);
      }
      for (int64_t at = 0; at < own.rows(); ++at)
        order[starts_[i] + at] = starts_[i] + own.row_at(at);
    }
    if (!order.empty())
      blocks.order = std::make_shared<const std::vector<int64_t>>(std::move(order));
    blocks.merge_small(block_rows);
    return blocks;
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::vector<int64_t> own;
    for (size_t at = 0; at < rows.size(); out += own.size()) {
      const size_t part = part_of(rows[at]);
      own.clear();
      for (; at < rows.size() && rows[at] >= starts_[part] && rows[at] < starts_[part + 1]; ++at) {
        own.push_back(rows[at] - starts_[part]);
      }
      parts_[part].column->lengths(own, out);
    }
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::map<size_t, std::vector<Run>> by_part;
    size_t at = 0;
    const auto room = [&](int64_t row) {
      at = part_of(row);
      return starts_[at + 1] - row;
    };
    for_each_piece(runs, room, [&](Run run) {
      by_part[at].push_back({run.row - starts_[at], run.count, run.slot});
    });
    Target own = target;
    for (const auto& [part, part_runs] : by_part) {
      own.renumbering = compose(parts_[part].map, target.renumbering);
      parts_[part].column->read(part_runs, own, job);
    }
  }

  RowSite site_of(int64_t row) const override {
    const size_t part = part_of(row);
    return parts_[part].column->site_of(row - starts_[part]);
  }

  Identity identity() const override {
    Identity identity = Identity::of("concat");
    // Thousands of files may share one long map.
    std::map<IndexMap, Identity> maps;
    for (const auto& [column, map] : parts_) {
      const auto [known, is_new] = maps.try_emplace(map, Identity::of("map"));
      if (is_new && map) {
        known->second.add(*map);
        const bool drops = std::ranges::any_of(*map, [](std::int32_t to) { return to < 0; });
        if (drops) known->second = known->second.ignoring_entries();
      }
      identity.add(Identity::of("part", column, known->second));
    }
    return identity;
  }

  // Some genes of some rows are those rows of those genes.
  ColumnPtr with_base(const Replace& replace) const override {
    if (parts_.size() > 1 || field().kind != Kind::Sparse) return nullptr;
    return parts_[0].column->with_base([&](const ColumnPtr& base) {
      return replace(concat_column(field(), {{base, parts_[0].map}}));
    });
  }

  ColumnPtr cropped(Cropping& cropping) const override {
    std::vector<ConcatPart> parts = parts_;
    for (ConcatPart& part : parts) {
      part.column = batchmill::cropped(part.column, cropping);
      if (!part.column) return nullptr;
    }
    return concat_column(cropping.applied_to(field()).value(), std::move(parts));
  }

  Provenance provenance() const override { return {parts_}; }

 private:
  static constexpr size_t kMostNotes = 4;

  size_t part_of(int64_t row) const {
    return std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
  }

  std::vector<ConcatPart> parts_;
  std::vector<int64_t> starts_;
  Lazy<Layout> layout_;
};

}  // namespace

IndexMap compose(const IndexMap& first, const IndexMap& then) {
  if (!first || !then) return first ? first : then;
  std::vector<std::int32_t> both(*first);
  for (std::int32_t& index : both) index = index < 0 ? index : (*then)[index];
  return std::make_shared<const std::vector<std::int32_t>>(std::move(both));
}

ColumnPtr concat_column(Field field, std::vector<ConcatPart> parts) {
  std::vector<int64_t> starts{0};
  for (const ConcatPart& part : parts) starts.push_back(starts.back() + part.column->rows());
  return std::make_shared<ConcatColumn>(std::move(field), std::move(parts), std::move(starts));
}

}  // namespace batchmill
