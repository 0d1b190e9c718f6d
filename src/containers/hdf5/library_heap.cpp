#include <algorithm>

#include "chunked/row_cut.h"
#include "containers/hdf5/dataset.h"
#include "core/dtype.h"
#include "core/interruption.h"
#include "core/string_slots.h"

namespace batchmill::hdf5 {
namespace {

constexpr int64_t kValuesAtOnce = 1024;

void* memory_of(char* text) { return text; }
void* memory_of(const hvl_t& sequence) { return sequence.p; }
std::string_view text_of(const char* text) { return text ? text : ""; }
int64_t length_of(const char* text) { return std::ssize(text_of(text)); }
int64_t length_of(const hvl_t& sequence) { return static_cast<int64_t>(sequence.len); }

// `Value` is what libhdf5 hands over for each one: a `char*` or an `hvl_t`.
template <class Value>
class LibraryHeapColumn final : public Column {
 public:
  LibraryHeapColumn(const Leaf& leaf, ArrayPtr array, std::vector<std::string> members, RowCut cut)
      : Column(variable_field(leaf, cut.shape), array->shape[0],
               member_name(array->origin, members)),
        array_(std::move(array)),
        members_(std::move(members)),
        cut_(std::move(cut)),
        swapped_(!kIsText && leaf.item().type.swapped),
        sources_(array_->require_readable()) {}

  Layout layout() const override {
    Layout layout;
    layout.chunk_rows = static_cast<double>(chunk_rows());
    layout.remote = array_->source->remote();
    layout.implausible = array_->is_implausible(rows());
    layout.notes.push_back(array_->library_note());
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), chunk_rows(), block_rows);
  }

  void lengths(std::span<const int64_t> wanted, int64_t* out) const override {
    const auto& all = lengths_.get([&] {
      require_plausible(*this, rows());
      std::vector<int64_t> lengths(rows(), kIsText ? string_row_bytes(field(), 0) : 0);
      visit_rows({0, rows(), 0}, [&](int64_t row, const Value* values) {
        cut_.visit_items([&](int64_t item) { lengths[row] += length_of(values[item]); });
      });
      return lengths;
    });
    for (const int64_t row : wanted) *out++ = all[row];
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    for (const SourcePtr& source : sources_) job.watch(source);
    job.add([this, target, runs = std::vector(runs.begin(), runs.end())](Scratch& scratch) {
      for (const Run& run : runs) {
        visit_rows(run, [&](int64_t slot, const Value* values) { store(values, target, slot); });
        const int64_t bytes = target.rows.at(run.slot + run.count) - target.rows.at(run.slot);
        scratch.traffic += {bytes, bytes, bytes};
      }
    });
  }

  Identity identity() const override {
    return Identity::of("library heap", array_->identity(), members_, cut_.identity());
  }

 private:
  static constexpr bool kIsText = std::is_same_v<Value, char*>;

  int64_t chunk_rows() const {
    return array_->filters.empty() ? 1 : std::clamp<int64_t>(rows(), 1, array_->chunk[0]);
  }

  void store(const Value* values, const Target& target, int64_t slot) const {
    const Rows& rows = target.rows;
    if constexpr (kIsText) {
      StringWriter writer(field(), rows, slot);
      cut_.visit_items([&](int64_t item) { writer.add(text_of(values[item])); });
    } else {
      cut_.visit_items([&](int64_t item) {
        if (length_of(values[item]) != rows.length(slot)) {
          fail<Damage>("a sequence's length changed from {} to {}", rows.length(slot),
                       length_of(values[item]));
        }
        auto* items = static_cast<std::byte*>(values[item].p);
        const int64_t count = rows.length(slot) * rows.width;
        if (count == 0) return;
        if (swapped_) swap_bytes(items, field().dtype, count);
        target.put(rows.offsets()[slot] * rows.width, items, field().dtype, count);
      });
    }
  }

  // Calls `visit` with the slot and the values of each whole row.
  template <class Visitor>
  void visit_rows(const Run& run, const Visitor& visit) const {
    const int64_t per_row = product(cut_.whole);
    if (per_row == 0) return;
    const int64_t step = ceil_div(kValuesAtOnce, per_row);
    Shape count = array_->shape;
    const Shape zeros(count.size());
    Shape start = zeros;
    for (int64_t done = 0; done < run.count; done += step) {
      start[0] = run.row + done;
      count[0] = std::min(step, run.count - done);
      const auto release = [](std::vector<Value>* values) {
        const Lock lock;
        for (const Value& value : *values) H5free_memory(memory_of(value));
      };
      std::vector<Value> values(count[0] * per_row);
      const std::unique_ptr<std::vector<Value>, decltype(release)> guard(&values, release);
      naming([&] { return origin(); },
             [&] {
               array_->read_through_library(members_, start, count, count, zeros,
                                            reinterpret_cast<std::byte*>(values.data()));
               for (int64_t i = 0; i < count[0]; ++i) {
                 visit(run.slot + done + i, values.data() + i * per_row);
               }
             });
    }
  }

  ArrayPtr array_;
  std::vector<std::string> members_;
  RowCut cut_;
  bool swapped_;
  std::vector<SourcePtr> sources_;
  SlowLazy<std::vector<int64_t>> lengths_;
};

}  // namespace

ColumnPtr library_heap_column(const ArrayPtr& array, const Selection& selection) {
  const Leaf leaf = leaf_of(array->type, selection.members);
  const RowCut cut = RowCut::of(*array, selection);
  if (leaf.type.kind == Type::Class::VariableString) {
    return std::make_shared<LibraryHeapColumn<char*>>(leaf, array, selection.members, cut);
  }
  return std::make_shared<LibraryHeapColumn<hvl_t>>(leaf, array, selection.members, cut);
}

}  // namespace batchmill::hdf5
