#include "dataset/windows.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/derived_column.h"
#include "core/host.h"
#include "core/random.h"
#include "core/string_slots.h"
#include "core/text.h"
#include "dataset/base_columns.h"
#include "dataset/uneven_rows.h"

namespace batchmill {
namespace {

// Which rows make up each row's window.
struct Reach {
  std::shared_ptr<const std::vector<int64_t>> segment_ends;
  std::vector<int64_t> offsets;

  int64_t size() const { return std::ssize(offsets); }

  // Calls `visit(row, is_real)` for each place in the window around `row`.
  template <class Visitor>
  void visit_window(int64_t row, const Visitor& visit) const {
    const auto segment = std::ranges::upper_bound(*segment_ends, row);
    const int64_t first = segment == segment_ends->begin() ? 0 : segment[-1];
    for (const int64_t offset : offsets) {
      const int64_t inside = std::clamp(offset, first - row, *segment - 1 - row);
      visit(row + inside, inside == offset);
    }
  }

  // Adds the runs that put the windows of `run` into the slots from `slot` on.
  void add_runs(const Run& run, int64_t slot, std::vector<Run>& runs) const {
    const size_t earlier = runs.size();
    for (int64_t row = run.row; row < run.row + run.count; ++row) {
      visit_window(row, [&](int64_t other, bool) {
        if (runs.size() == earlier || runs.back().row + runs.back().count != other) {
          runs.push_back({other, 0, slot});
        }
        ++runs.back().count;
        ++slot;
      });
    }
  }
};

Field with_axis(Field field, int64_t size) {
  field.shape.insert(field.shape.begin(), size);
  return field;
}

// A window is so many consecutive slots of the base's rows, so the Target is passed down, and the
// job decodes a chunk once for all the windows that overlap in it.
class WindowColumn : public ForwardingColumn {
 public:
  WindowColumn(Field field, ColumnPtr base, Reach reach)
      : ForwardingColumn(std::move(field), std::move(base)), reach_(std::move(reach)) {}

  Layout layout() const override {
    Layout layout = base().layout();
    layout.straddles = layout.chunk_rows > 1;
    layout.staging_bytes = (layout.staging_bytes + kRunBytes) * static_cast<double>(reach_.size());
    for (const int64_t offset : reach_.offsets) layout.view_key = key_of(layout.view_key, offset);
    return layout;
  }

  // It has one offset here, since strings are stacked from such columns.
  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::vector<int64_t> base_rows;
    for (const int64_t row : rows) {
      reach_.visit_window(row, [&](int64_t other, bool) { base_rows.push_back(other); });
    }
    base().lengths(base_rows, out);
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    std::vector<Run> base_runs;
    for (const Run& run : runs) reach_.add_runs(run, run.slot * reach_.size(), base_runs);
    Target own = target;
    own.rows.count *= reach_.size();
    own.rows.width = width_of(base().field());
    base().read(base_runs, own, job);
  }

  Identity identity() const override {
    return Identity::of("windows", base(), reach_.segment_ends, reach_.offsets);
  }

  ColumnPtr with_base(const Replace& replace) const override {
    ColumnPtr other = replace(shared_base());
    // A cropped base has smaller rows.
    Field own = field().kind == Kind::Dense ? with_axis(other->field(), reach_.size()) : field();
    return std::make_shared<WindowColumn>(std::move(own), std::move(other), reach_);
  }

 protected:
  const Reach& reach() const { return reach_; }

 private:
  Reach reach_;
};

// The ragged rows of a window are of one length, so together they are a matrix.
class MatrixWindows final : public WindowColumn {
 public:
  using WindowColumn::WindowColumn;

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    base().lengths(rows, out);
    for (size_t i = 0; i < rows.size(); ++i) out[i] *= reach().size();
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const int64_t size = reach().size();
    std::vector<Run> base_runs;
    // Those of the base's slots, which lie within the target's. Each run ends with a spare one.
    std::vector<int64_t> offsets;
    for (const Run& run : runs) {
      std::vector<int64_t> rows(run.count);
      std::iota(rows.begin(), rows.end(), run.row);
      std::vector<int64_t> widths(run.count);
      base().lengths(rows, widths.data());
      for (int64_t i = 0; i < run.count; ++i) {
        std::ranges::copy(std::array{size, widths[i]}, target.rows.sizes() + 2 * (run.slot + i));
      }
      if (target.wants_shapes_only()) continue;
      reach().add_runs(run, std::ssize(offsets), base_runs);
      offsets.push_back(target.rows.offsets()[run.slot]);
      for (int64_t i = 0; i < run.count * size; ++i) {
        offsets.push_back(offsets.back() + widths[i / size]);
      }
    }
    if (base_runs.empty()) return;
    Target own = target;
    own.rows.count = std::ssize(offsets) - 1;
    own.rows.offsets_data = Array::copy_of(offsets).data;
    own.rows.sizes_data = nullptr;
    base().read(base_runs, own, job);
  }

  ColumnPtr with_base(const Replace& replace) const override {
    return std::make_shared<MatrixWindows>(field(), replace(shared_base()), reach());
  }
};

bool holds_bytes(const Field& field) {
  return field.kind == Kind::Ragged && field.dtype == DType::UInt8 && field.shape.size() == 1;
}

// The strings of each input's row, in turn. A row of ragged bytes is one string.
class StackedStrings final : public DerivedColumn {
 public:
  using DerivedColumn::DerivedColumn;

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    std::fill_n(out, rows.size(), string_row_bytes(field(), 0));
    std::vector<int64_t> own(rows.size());
    for (const ColumnPtr& input : inputs()) {
      input->lengths(rows, own.data());
      const int64_t framing = are_bytes() ? 0 : string_row_bytes(input->field(), 0);
      for (size_t i = 0; i < rows.size(); ++i) out[i] += own[i] - framing;
    }
  }

  Identity identity() const override { return Identity::of("stacked", inputs()); }

 private:
  bool are_bytes() const { return holds_bytes(inputs()[0]->field()); }

  void compute(std::span<const Rows> staged, int64_t first, const Run& run,
               const Target& target) const override {
    for (int64_t i = 0; i < run.count; ++i) {
      StringWriter writer(field(), target.rows, run.slot + i);
      for (const Rows& rows : staged) {
        if (are_bytes()) {
          writer.add({reinterpret_cast<const char*>(rows.at(first + i)),
                      static_cast<size_t>(rows.length(first + i))});
        } else {
          visit_strings(inputs()[0]->field(), rows, first + i,
                        [&](std::string_view text) { writer.add(text); });
        }
      }
    }
  }
};

class MaskColumn final : public MemoryColumn {
 public:
  MaskColumn(const Column& base, Reach reach)
      : MemoryColumn({.dtype = DType::Bool, .shape = {reach.size()}}, base.rows(), base.origin()),
        reach_(std::move(reach)) {}

  Layout layout() const override { return {.in_memory = true, .notes = {"computed"}}; }

  Identity identity() const override {
    return Identity::of("mask", reach_.segment_ends, reach_.offsets);
  }

 private:
  void copy(const Run& run, const Target& target) const override {
    thread_local std::vector<std::byte> flags;
    flags.clear();
    for (int64_t row = run.row; row < run.row + run.count; ++row) {
      reach_.visit_window(row, [&](int64_t, bool real) { flags.push_back(std::byte{real}); });
    }
    target.put(run.slot * reach_.size(), flags.data(), DType::Bool, std::ssize(flags));
  }

  Reach reach_;
};

ColumnPtr window_column(const NamedColumn& base, const Reach& reach) {
  const Field& field = base.column->field();
  if (field.kind == Kind::Dense) {
    return std::make_shared<WindowColumn>(with_axis(field, reach.size()), base.column, reach);
  }
  if (field.kind != Kind::String && !holds_bytes(field)) {
    if (field.kind == Kind::Ragged && !is_matrix(field) && is_even_within_segments(base.column)) {
      return std::make_shared<MatrixWindows>(with_axis(field, kRaggedAxis), base.column, reach);
    }
    fail<TypeError>("windows: expected '{}' to be dense or strings or ragged bytes, but it is {}",
                    base.name, type_text(field));
  }
  std::vector<ColumnPtr> shifted;
  shifted.reserve(reach.offsets.size());
  for (const int64_t offset : reach.offsets) {
    shifted.push_back(
        std::make_shared<WindowColumn>(field, base.column, Reach{reach.segment_ends, {offset}}));
  }
  const Field one = holds_bytes(field) ? Field{.kind = Kind::String, .binary = true} : field;
  return std::make_shared<StackedStrings>(with_axis(one, reach.size()), std::move(shifted));
}

}  // namespace

Table window_rows(const Table& table,
                  const std::vector<std::pair<std::string, std::vector<int64_t>>>& offsets) {
  const NameIndex index(table.names());
  const auto ends = std::make_shared<const std::vector<int64_t>>(table.segment_ends);
  Table view = table;
  for (const auto& [name, steps] : offsets) {
    if (steps.empty()) fail<ValueError>("windows: expected at least one offset for '{}'", name);
    const Reach reach{ends, steps};
    const std::vector<size_t> chosen = index.require(name);
    for (const size_t i : chosen) {
      const NamedColumn& base = table.columns[i];
      if (view.columns[i].column != base.column) {
        fail<ValueError>("windows: the field '{}' is given offsets twice", base.name);
      }
      view.columns[i].column = window_column(base, reach);
    }
    const std::string mask = fmt::format("{}_mask", trim_slashes(name));
    if (!index.find(mask).empty()) {
      fail<ValueError>("windows: the mask of '{}' is named '{}', as a field is; rename that field",
                       name, mask);
    }
    view.columns.push_back(
        {mask, std::make_shared<MaskColumn>(*table.columns[chosen[0]].column, reach)});
  }
  const auto reaches_out = [](const auto& entry) {
    return std::ranges::any_of(entry.second, [](int64_t offset) { return offset != 0; });
  };
  if (table.scattered && std::ranges::any_of(offsets, reaches_out)) {
    warn(
        "windows: a split or take has pulled this dataset's rows apart, so its windows hold rows "
        "that are not neighbours. Call windows first and split afterwards, as in "
        "ds.windows(...).split(...). Or split whole episodes with by=\"episode\", after opening "
        "with episode_field=\"episode\", and with episodes= where they lie end to end");
  }
  return view;
}

}  // namespace batchmill
