#include <cstring>
#include <numeric>

#include "containers/hdf5/dataset.h"
#include "containers/hdf5/heap_reads.h"
#include "containers/hdf5/misses.h"
#include "core/string_slots.h"

namespace batchmill::hdf5 {
namespace {

using Form = HeapValues::Form;

// Hold a Lock.
Heap heap_of(const Dataset& array) {
  constexpr std::string_view kAction = "read the superblock";
  const Handle creation(H5Fget_create_plist(array.file().id()), kAction);
  hsize_t user_block = 0;
  size_t size_bytes = 0;
  check(H5Pget_userblock(creation, &user_block), kAction);
  check(H5Pget_sizes(creation, nullptr, &size_bytes), kAction);
  return {array.source, {static_cast<int64_t>(user_block), static_cast<int64_t>(size_bytes)}};
}

HeapValues values_of(const Field& field, const Dataset& array, const Leaf& leaf, ColumnPtr stored) {
  const Heap heap = locked_naming([&] { return array.origin; }, [&] { return heap_of(array); });
  const bool is_text = field.kind == Kind::String;
  const int64_t element_bytes = is_text ? 1 : leaf.type.parts[0].size;
  const Form text_form = field.shape.empty() ? Form::String : Form::FramedStrings;
  return {heap, is_text ? text_form : Form::Sequence, element_bytes, is_text ? Leaf() : leaf.item(),
          HeapRecords(std::move(stored), element_bytes, heap.format.base, heap.source->size())};
}

class HeapColumn final : public Column {
 public:
  HeapColumn(Field field, const Dataset& array, const Leaf& leaf, const ColumnPtr& records)
      : Column(std::move(field), records->rows(), records->origin()),
        values_(values_of(this->field(), array, leaf, records)),
        storage_text_(array.storage_text) {}

  Layout layout() const override {
    Layout layout;
    layout.chunk_rows = values_.records.collection_rows();
    layout.straddles = layout.chunk_rows > 1;
    layout.scratch_bytes = 256 * kKiB;
    layout.remote = values_.heap.source->remote();
    layout.implausible = is_implausible(rows(), values_.heap.source->size());
    layout.notes.push_back(storage_text_ +
                           "; values in the global heap, read directly on all threads");
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), 1, block_rows);
  }

  void lengths(std::span<const int64_t> rows, int64_t* out) const override {
    const HeapRecords& records = values_.records;
    const int64_t framing = field().kind == Kind::String ? string_row_bytes(field(), 0) : 0;
    for (const int64_t row : rows) {
      const std::uint32_t* first = records.page_of(row).lengths.data() + records.first_of(row);
      *out++ = std::accumulate(first, first + records.per_row(), framing);
    }
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    request_heap_values(values_, runs, target, job);
    if (values_.form != Form::FramedStrings) return;
    job.add_finishing(target.nesting, [this, rows = target.rows,
                                       runs = std::vector(runs.begin(), runs.end())](Scratch&) {
      for (const Run& run : runs) {
        for (int64_t i = 0; i < run.count; ++i) frame(run.row + i, rows, run.slot + i);
      }
    });
  }

  Identity identity() const override { return Identity::of("heap", values_.records.stored()); }

 private:
  // Puts each string behind its size, and cuts it at any terminator.
  void frame(int64_t row, const Rows& rows, int64_t slot) const {
    const HeapRecords& records = values_.records;
    const auto lengths =
        std::span(records.page_of(row).lengths).subspan(records.first_of(row), records.per_row());
    const char* in = reinterpret_cast<const char*>(rows.at(slot));
    StringWriter writer(field(), rows, slot);
    std::string text;
    for (const std::uint32_t length : lengths) {
      in += sizeof(std::int32_t);
      text.assign(in, strnlen(in, length));
      writer.add(text);
      in += length;
    }
  }

  HeapValues values_;
  std::string storage_text_;
};

}  // namespace

Field variable_field(const Leaf& leaf, Shape row) {
  if (leaf.type.kind == Type::Class::VariableString) {
    return {.kind = Kind::String, .shape = std::move(row)};
  }
  const Leaf item = leaf.item();
  Field field{.kind = Kind::Ragged, .dtype = item.type.dtype, .shape = item.dims};
  field.shape.insert(field.shape.begin(), kRaggedAxis);
  field.enum_values = item.type.enum_values;
  return field;
}

ColumnPtr heap_column(const Dataset& dataset, const Leaf& leaf, const ColumnPtr& records) {
  Shape row = records->field().shape;
  row.pop_back();
  return std::make_shared<HeapColumn>(variable_field(leaf, std::move(row)), dataset, leaf, records);
}

}  // namespace batchmill::hdf5
