#include "dataset/column_subjects.h"

#include <algorithm>

#include "arrow/importer.h"
#include "arrow/parquet.h"
#include "batchmill/dataset.h"
#include "cache/cache_support.h"
#include "cache/kept_lengths.h"
#include "containers/hdf5/dataset.h"
#include "core/cropping.h"
#include "dataset/adapted_columns.h"
#include "dataset/concat.h"
#include "dataset/conform.h"
#include "dataset/foreign_entries.h"
#include "dataset/group_columns.h"
#include "dataset/lookup.h"
#include "dataset/memory_columns.h"
#include "dataset/ragged_parts.h"
#include "dataset/source_rows.h"
#include "dataset/take.h"
#include "dataset/transposed_column.h"
#include "dataset/uneven_rows.h"
#include "dataset/unpacked_column.h"
#include "dataset/windows.h"
#include "formats/cells/loom_text.h"
#include "formats/cells/market_column.h"
#include "formats/files/file_column.h"
#include "memory_container.h"
#include "sample_file.h"
#include "zarr_store.h"

namespace batchmill::conformance {
namespace {

constexpr int64_t kGenes = 150;

ColumnPtr stored(const Shape& shape, const Shape& chunk, Selection selection = {},
                 SampleOptions options = {}) {
  const Node root = hdf5::open_root(counting_file(shape, chunk, options), false);
  return column_of(root["x"], std::move(selection));
}

ColumnPtr held(const Numbers& numbers) { return memory_column(Array::copy_of(numbers), "held"); }
ArrayPtr in_hdf5(const Value& value) { return hdf5_root({{{"x", value}}})["x"].array(); }
Table table_of(ColumnPtr column) { return Table::of({{"x", std::move(column)}}); }

Numbers tabulate(int64_t count, const std::function<int64_t(int64_t)>& value_at) {
  Numbers numbers = counting(0, count);
  std::ranges::transform(numbers, numbers.begin(), value_at);
  return numbers;
}

Numbers itself(int64_t row) { return {row}; }
Numbers six(int64_t row) { return counting(6 * row, 6); }

// Row r has r % 4 elements, and element i is i.
int64_t start_of(int64_t row) { return row / 4 * 6 + (row % 4) * (row % 4 - 1) / 2; }
Numbers elements(int64_t row) { return counting(start_of(row), row % 4); }
ColumnPtr starts() { return held(tabulate(kRows + 1, start_of)); }
OffsetsPtr offsets() { return Offsets::from_column(starts(), start_of(kRows)); }
Ragged ragged() {
  return {counting_array({start_of(kRows)}), Array::copy_of(tabulate(kRows + 1, start_of))};
}

// No element is its own index, so that values and indices cannot stand in for each other.
int64_t gene_of(int64_t element) { return (7 * element + 5) % kGenes; }

ColumnPtr sparse() {
  const Array genes = Array::copy_of(tabulate(start_of(kRows), gene_of));
  return sparse_column("sparse", stored({start_of(kRows)}, {7}),
                       column_of(chunked_array(genes, {.chunk = {10}, .filtered = true})),
                       offsets(), kGenes);
}

Numbers sparse_row(int64_t row) {
  Numbers dense(kGenes);
  for (const int64_t element : elements(row)) dense[gene_of(element)] = element;
  return dense;
}

// Column c of 5 has the values from 30 c on, and value i lies in row 11 i.
ColumnPtr by_column() {
  const Numbers rows = tabulate(150, [](int64_t i) { return 11 * i % kRows; });
  return transposed_column("csc", stored({150}, {7}), held(rows),
                           Offsets::from_column(held(counting(0, 6, 30)), 150), kRows);
}

Numbers by_column_row(int64_t row) {
  Numbers dense(5);
  for (int64_t i = 0; i < 150; ++i) {
    if (11 * i % kRows == row) dense[i / 30] = i;
  }
  return dense;
}

ColumnPtr from_text() {
  std::string text = fmt::format("%%MatrixMarket matrix coordinate integer general\n{} {} {}\n",
                                 kGenes, kRows, start_of(kRows));
  for (int64_t row = 0; row < kRows; ++row) {
    for (const int64_t i : elements(row))
      text += fmt::format("{} {} {}\n", gene_of(i) + 1, row + 1, i);
  }
  return cells::market_column(text_source(text, "matrix.mtx"),
                              {.kind = Kind::Sparse, .dtype = DType::Int32, .shape = {kGenes}},
                              kRows, false);
}

// String i is a letter, i % 5 times.
Strings texts(const Shape& shape = {kRows}) {
  std::vector<std::string> items(product(shape));
  for (size_t i = 0; i < items.size(); ++i) items[i].assign(i % 5, static_cast<char>('a' + i % 26));
  Strings strings = Strings::copy_of(items);
  strings.shape = shape;
  return strings;
}

Numbers texts_at(const Numbers& items) {
  Numbers bytes;
  for (const int64_t i : items) {
    bytes.insert(bytes.end(), i % 5, 'a' + i % 26);
    bytes.push_back(-1);
  }
  return bytes;
}

Numbers text(int64_t row) { return texts_at({row}); }

Table windows(ColumnPtr column) {
  return window_rows(table_of(std::move(column)), {{"x", {-2, 0, 1}}});
}
Numbers window(int64_t row) {
  return {std::max<int64_t>(row - 2, 0), row, std::min(row + 1, kRows - 1)};
}

// Stands in for pyarrow: it hands over each row group of a column in parts of 7 rows.
class PartsOf final : public arrow::ParquetFile {
 public:
  explicit PartsOf(ColumnPtr column) : dataset_(table_of(std::move(column))) {}

  static Numbers starts() { return {0, 30, 30, 31, kRows}; }

  void schema(ArrowSchema* /*out*/) const override {}
  Numbers group_rows() const override { return {30, 0, 1, kRows - 31}; }
  Leaf leaf(size_t /*number*/) const override { return {group_rows(), group_rows(), ""}; }

  Parts read(size_t /*leaf*/, int64_t group, int64_t /*rows*/) const override {
    return [this, first = starts()[group], end = starts()[group + 1]](ArrowSchema* schema,
                                                                      ArrowArray* array) mutable {
      const int64_t begin = std::exchange(first, std::min(first + 7, end));
      arrow::Owned<ArrowArrayStream> stream;
      to_arrow(dataset_.slice(begin, first), &stream);
      return stream.get_schema(&stream, schema) == 0 && stream.get_next(&stream, array) == 0 &&
             array->release != nullptr;
    };
  }

 private:
  Dataset dataset_;
};

ColumnPtr in_row_groups(const ColumnPtr& column) {
  const auto file = std::make_shared<const PartsOf>(column);
  const Array bytes = counting_array({kRows});
  const arrow::RowGroups groups{memory_source(bytes.data, bytes.size()), file, PartsOf::starts()};
  return arrow::parquet_column(std::make_shared<const arrow::RowGroups>(groups), 0, file->leaf(0),
                               column->field(), "parquet");
}

// The second time, the lengths come from the folder.
ColumnPtr with_kept_lengths() {
  const TemporaryFolder place;
  const auto folder = std::make_shared<cache::CacheFolder>(place.path(), std::nullopt);
  const Table table =
      table_of(std::make_shared<KnownColumn>("x", in_row_groups(memory_column(ragged(), "lists"))));
  cache::with_lengths_learned(table, folder, 1);
  return cache::with_lengths_learned(table, folder, 1).column("x");
}

std::vector<Subject> parquet_subjects() {
  return {{"ParquetColumnOfNumbers", [] { return in_row_groups(stored({kRows, 6}, {})); }, six},
          {"ParquetColumnOfLists", [] { return in_row_groups(memory_column(ragged(), "lists")); },
           elements},
          {"ParquetColumnOfStrings", [] { return in_row_groups(memory_column(texts(), "texts")); },
           text},
          {"KnownLengths", with_kept_lengths, elements}};
}

std::vector<Subject> stored_subjects() {
  static const std::vector<AxisSlice> kBackwards{Slice{.step = -2}};
  return {
      {"DenseColumnContiguous", [] { return stored({kRows, 6}, {}); }, six},
      {"DenseColumnChunked", [] { return stored({kRows, 6}, {8, 6}); }, six},
      {"DenseColumnTiled", [] { return stored({kRows, 2, 3}, {10, 1, 2}); }, six},
      {"DenseColumnThroughLibrary",
       [] { return stored({kRows, 6}, {8, 4}, {}, {.needs_library = true}); }, six},
      {"DenseColumnInShards",
       [] { return column_of(chunked_array(counting_array({kRows, 6}), {{8, 4}, 3, true})); }, six},
      {"DenseColumnTransposed", [] { return stored({3, kRows}, {2, 9}, {.row_axis = 1}); },
       [](int64_t row) { return counting(row, 3, kRows); }},
      {"DenseColumnInnerRange",
       [] { return stored({kRows, 9}, {5, 2}, {.ranges = {{}, {1, 3, 3}}}); },
       [](int64_t row) { return counting(9 * row + 1, 3, 3); }},
      {"CutColumn", [] { return stored({kRows, 6}, {8, 4}, {.slices = kBackwards}); },
       [](int64_t row) { return counting(6 * row + 5, 3, -2); }},
      {"FixedStrings", [] { return column_of(memory_root({{{"x", texts()}}})["x"]); }, text},
      {"HeapColumnOfStrings", [] { return column_of(in_hdf5(texts())); }, text},
      {"HeapColumnOfStringPairs", [] { return column_of(in_hdf5(texts({kRows, 2}))); },
       [](int64_t row) { return texts_at({2 * row, 2 * row + 1}); }},
      {"HeapColumnOfSequences", [] { return column_of(in_hdf5(ragged())); }, elements},
      {"VariableColumnOfStrings", [] { return column_of(zarr_root({{{"x", texts()}}})["x"]); },
       text},
      {"VariableColumnOfStringPairs",
       [] { return column_of(zarr_root({{{"x", texts({kRows, 2})}}})["x"]); },
       [](int64_t row) { return texts_at({2 * row, 2 * row + 1}); }},
      {"VariableColumnOfSequences", [] { return column_of(ragged_zarr(ragged())); }, elements},
      {"LibraryHeapColumnOfStrings", [] { return hdf5::library_heap_column(in_hdf5(texts()), {}); },
       text},
      {"LibraryHeapColumnOfSequences",
       [] { return hdf5::library_heap_column(in_hdf5(ragged()), {}); }, elements}};
}

std::vector<Subject> composed_subjects() {
  const auto matrices = [] {
    // The rows of 2 elements are upright, and the others flat.
    Ragged rows = ragged();
    rows.shapes = Array::copy_of(tabulate(2 * kRows, [](int64_t i) {
                    return (i % 2 == 0) == (i / 2 % 4 == 2) ? i / 2 % 4 : 1;
                  })).reshaped({kRows, 2});
    return memory_column(rows, "matrices");
  };
  const auto unpadded = [] {
    const ColumnPtr lengths = held(tabulate(kRows, [](int64_t row) { return row % 7; }));
    return ragged_from_parts(stored({kRows, 6}, {8, 4}), lengths, RaggedParts::Form::Padded);
  };
  const auto categorical = [] {
    const Numbers labels = counting(100, kRows);
    return categorical_column(stored({kRows}, {16}), {labels.begin(), labels.end()});
  };
  const auto looked_up = [] {
    const Numbers rows = tabulate(kRows, [](int64_t row) { return row % 7; });
    return lookup_column(memory_column(texts({7}), "texts"), std::make_shared<const Numbers>(rows));
  };
  const auto nullable = [] {
    const ColumnPtr mask = held(tabulate(kRows, [](int64_t row) { return row % 3; }));
    return nullable_column(column_of(in_hdf5(texts())), mask);
  };
  return {
      {"ArrayColumn", [] { return held(counting(0, kRows)); }, itself},
      {"StringColumn", [] { return memory_column(texts(), "texts"); }, text},
      {"MatrixColumn", matrices, elements},
      {"RepeatedColumn", [] { return repeated_column(counting_array({3}), kRows, "same"); },
       [](int64_t) { return counting(0, 3); }},
      {"CategoricalColumn", categorical, itself},
      {"DescribedColumn",
       [] { return described_column(stored({kRows, 1}, {8, 1}), {.dtype = DType::Int32}); },
       itself},
      {"RaggedColumn", [] { return ragged_column(stored({start_of(kRows)}, {7}), offsets()); },
       elements},
      {"UnpaddedColumn", unpadded, [](int64_t row) { return counting(6 * row, row % 7); }},
      {"SparseColumn", sparse, sparse_row},
      {"MarketColumn", from_text, sparse_row},
      {"TransposedColumn", by_column, by_column_row},
      {"DenseAsSparse", [] { return as_sparse(stored({kRows, 6}, {8, 4})); }, six},
      {"CountingColumn", [] { return counting_column(kRows); }, itself},
      {"LookupColumn", looked_up, [](int64_t row) { return text(row % 7); }},
      {"RoundedColumn", [] { return retyped_column(by_column(), DType::Float32); }, by_column_row},
      {"NarrowedColumnDense",
       [] { return retyped_column(stored({kRows, 6}, {8, 4}), DType::Int16); }, six},
      {"NarrowedColumnSparse", [] { return retyped_column(sparse(), DType::Int16); }, sparse_row},
      {"NarrowedColumnMatrices", [=] { return retyped_column(matrices(), DType::Int16); },
       elements},
      {"NullableColumn", nullable, [](int64_t row) { return text(row % 3 == 0 ? row : 0); }}};
}

std::vector<Subject> view_subjects() {
  const auto joined = [] {
    const Dataset parts = concat(
        {Dataset(table_of(stored({40}, {7}))), Dataset(table_of(held(counting(40, kRows - 40))))});
    return parts.table().column("x");
  };
  const auto picked = [] {
    ArrowArrayStream stream{};
    to_arrow(Dataset(table_of(held(counting(0, 200)))), &stream);
    return arrow::import_stream(&stream, {.rows = counting(199, kRows, -2)}).table().column("x");
  };
  return {
      {"TakeColumn",
       [] { return take_rows(table_of(stored({200}, {7})), counting(199, kRows, -2)).column("x"); },
       [](int64_t row) { return itself(199 - 2 * row); }},
      {"SliceColumn",
       [] { return slice_rows(table_of(stored({200}, {7})), 9, 9 + kRows).column("x"); },
       [](int64_t row) { return itself(9 + row); }},
      {"ConcatColumn", joined, itself},
      {"Picked", picked, [](int64_t row) { return itself(199 - 2 * row); }},
      {"WindowColumn", [] { return windows(stored({kRows}, {7})).column("x"); }, window},
      {"StackedStrings", [] { return windows(memory_column(texts(), "texts")).column("x"); },
       [](int64_t row) { return texts_at(window(row)); }},
      {"MaskColumn", [] { return windows(stored({kRows}, {7})).column("x_mask"); },
       [](int64_t row) { return Numbers{row >= 2, 1, row + 1 < kRows}; }}};
}

// The first 40 rows have two items, and the others three.
ColumnPtr uneven() {
  std::vector tables{table_of(stored({40, 2}, {7, 1})), table_of(stored({kRows - 40, 3}, {7, 2}))};
  make_uneven_rows_ragged(tables, std::nullopt);
  return concat_tables(tables).column("x");
}

ColumnPtr one_for_each_row(const ColumnPtr& column) {
  return concat_tables(std::vector(kRows, table_of(whole_column(column)))).column("x");
}

std::vector<Subject> episode_subjects() {
  const auto unpacked = [] {
    const ColumnPtr column = stored({kRows}, {7});
    return unpacked_column(column, {.stored = column->field().dtype, .scale = 2, .offset = 5});
  };
  return {
      {"ConcatColumnOfWholeRows", [] { return one_for_each_row(stored({5, 2}, {2, 1})); },
       [](int64_t) { return counting(0, 10); }},
      {"ConcatColumnOfWholeStrings",
       [] { return one_for_each_row(memory_column(texts({4}), "texts")); },
       [](int64_t) { return texts_at(counting(0, 4)); }},
      {"StretchedColumn", [] { return stretched_column(stored({3}, {2}), {10, 11, kRows}); },
       [](int64_t row) { return itself(std::clamp<int64_t>(row - 9, 0, 2)); }},
      {"ConcatColumnOfUnevenRows", uneven,
       [](int64_t row) { return row < 40 ? counting(2 * row, 2) : counting(3 * (row - 40), 3); }},
      {"UnpackedColumn", unpacked, [](int64_t row) { return itself(2 * row + 5); }}};
}

std::vector<Subject> cell_subjects() {
  const auto kept = [] {
    const std::vector<std::int32_t> map{1, -1, -1, 0, -1};
    return without_foreign(by_column(), std::make_shared<const std::vector<std::int32_t>>(map),
                           std::make_shared<const std::vector<std::string>>(2),
                           {.other_features = true});
  };
  const auto zeroed = [kept] { return zeroing_foreign(kept(), {.other_features = true}); };
  const auto kept_row = [](int64_t row) {
    return Numbers{by_column_row(row)[3], by_column_row(row)[0]};
  };
  return {
      {"NotedColumn", [] { return noted_column(stored({kRows}, {7}), [](Layout&) {}); }, itself},
      {"WithoutForeign", kept, kept_row},
      {"ZeroingForeignColumnOverZeroed", zeroed, kept_row},
      {"UnescapedColumn",
       [] { return cells::unescaped(column_of(memory_root({{{"x", texts()}}})["x"])); }, text}};
}

std::vector<Subject> image_subjects() {
  const auto files = [] {
    std::vector<SourcePtr> sources;
    files::RowFiles rows;
    for (std::int32_t row = 0; row < kRows; ++row) {
      const Array items = Array::copy_of(elements(row));
      sources.push_back(memory_source(items.data, 8 * items.size()));
      rows.push_back(row);
    }
    return files::file_column({.kind = Kind::Ragged, .dtype = DType::Int64, .shape = {kRaggedAxis}},
                              "files", list_open_files("files", std::move(sources)),
                              std::make_shared<const files::RowFiles>(std::move(rows)));
  };
  const auto middle = [] {
    Cropping cropping{{{.from_end = 0, .size = 2}}};
    return cropped(stored({kRows, 6}, {7, 3}), cropping);
  };
  return {{"FileColumn", files, elements},
          {"CroppedColumn", middle, [](int64_t row) { return counting(6 * row + 2, 2); }}};
}

}  // namespace

Numbers counting(int64_t first, int64_t count, int64_t step) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = first + i * step;
  return numbers;
}

std::vector<Subject> column_subjects() {
  std::vector<Subject> all;
  for (const auto& some :
       {stored_subjects(), parquet_subjects(), composed_subjects(), view_subjects(),
        episode_subjects(), cell_subjects(), image_subjects()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

}  // namespace batchmill::conformance
