#include "arrow/encoder.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/dtype.h"
#include "core/text.h"
#include "core/utf8.h"
#include "dataset/table.h"

namespace batchmill::arrow {
namespace {

// Arrow libraries refuse types that are nested much deeper.
constexpr int kMostStructDepth = 32;

// Puts list levels around an array of single values.
using Wrap = std::function<Tree(Tree)>;

template <class IsSet>
Buffer bitmap(int64_t count, const IsSet& is_set) {
  const Array array = Array::empty(DType::UInt8, {ceil_div(count, 8)});
  const auto bytes = array.values<std::uint8_t>();
  std::ranges::fill(bytes, 0);
  for (int64_t i = 0; i < count; ++i) bytes[i / 8] |= (is_set(i) ? 1U : 0U) << (i % 8);
  return array.data;
}

template <class IsMissing>
void mark_missing(Tree& tree, const IsMissing& is_missing) {
  for (int64_t i = 0; i < tree.length; ++i) tree.null_count += is_missing(i) ? 1 : 0;
  if (tree.null_count == 0) return;
  tree.buffers[0] = bitmap(tree.length, [&](int64_t i) { return !is_missing(i); });
}

Array as_int32(const Array& array) {
  if (array.dtype == DType::Int32) return array;
  Array narrow = Array::empty(DType::Int32, array.shape);
  convert(array.data.get(), array.dtype, narrow.data.get(), DType::Int32, array.size());
  return narrow;
}

Buffer arrow_offsets(const Array& offsets) {
  if (offsets.dtype == DType::Int64 && offsets.values<int64_t>().back() > INT32_MAX) {
    fail<Damage>(
        "a record batch would hold {} of its values, but Arrow's lists and strings end at "
        "{}; use a smaller batch_size",
        offsets.values<int64_t>().back(), INT32_MAX);
  }
  return as_int32(offsets).data;
}

Tree named(std::string name, Tree tree) {
  tree.name = std::move(name);
  return tree;
}

Tree with_child(Tree parent, Tree child) {
  parent.children.push_back(named("item", std::move(child)));
  return parent;
}

Tree list_of(const Array& offsets, Tree items) {
  return with_child({"+l", offsets.size() - 1, {nullptr, arrow_offsets(offsets)}},
                    std::move(items));
}

// `shape` starts with the number of rows.
Tree shaped(const Shape& shape, Tree items) {
  // Few Arrow libraries take a fixed size of 0.
  if (std::find(shape.begin() + 1, shape.end(), 0) != shape.end()) {
    return list_of(Array::copy_of(std::vector<std::int32_t>(shape[0] + 1)), std::move(items));
  }
  for (size_t axis = shape.size(); axis-- > 1;) {
    if (shape[axis] > INT32_MAX) fail<Damage>("an axis of {} is too long for Arrow", shape[axis]);
    const int64_t lists = items.length / shape[axis];
    items = with_child({fmt::format("+w:{}", shape[axis]), lists}, std::move(items));
  }
  return items;
}

Tree primitive(const Array& array) {
  Tree tree{std::string(kNumberFormats.substr(static_cast<size_t>(array.dtype), 1)), array.size()};
  const auto is_true = [&](int64_t i) { return array.data.get()[i] != std::byte{0}; };
  tree.buffers.push_back(array.dtype == DType::Bool ? bitmap(tree.length, is_true) : array.data);
  return tree;
}

Tree numbers(const Array& array, const Wrap& wrap = std::identity()) {
  if (!is_complex(array.dtype)) return wrap(shaped(array.shape, primitive(array)));
  Tree pair{"+s"};
  const DType dtype = array.dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
  const int64_t bytes = item_size(dtype);
  const int64_t count = array.size();
  for (const int64_t half : {0, 1}) {
    const Array part = Array::empty(dtype, array.shape);
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(part.data.get() + i * bytes, array.data.get() + (2 * i + half) * bytes, bytes);
    }
    pair.children.push_back(named(half == 0 ? "real" : "imag", numbers(part, wrap)));
  }
  pair.length = pair.children[0].length;
  return pair;
}

Tree ragged_lists(const Ragged& ragged) {
  if (!ragged.shapes) {
    return numbers(ragged.values,
                   [&](Tree items) { return list_of(ragged.offsets, std::move(items)); });
  }
  std::vector<int64_t> lines{0};
  std::vector<int64_t> cells{0};
  const auto shapes = ragged.shapes->values<int64_t>();
  for (size_t i = 0; i < shapes.size(); i += 2) {
    lines.push_back(lines.back() + shapes[i]);
    for (int64_t line = 0; line < shapes[i]; ++line) cells.push_back(cells.back() + shapes[i + 1]);
  }
  return numbers(ragged.values, [&](Tree items) {
    return list_of(Array::copy_of(lines), list_of(Array::copy_of(cells), std::move(items)));
  });
}

Tree sparse_lists(const Csr& csr) {
  const Wrap by_row = [&](Tree items) { return list_of(csr.indptr, std::move(items)); };
  Tree pair{"+s", csr.indptr.size() - 1};
  pair.children.push_back(named("indices", numbers(as_int32(csr.indices), by_row)));
  pair.children.push_back(named("values", numbers(csr.data, by_row)));
  return pair;
}

// `where` says whose string i is.
Tree texts(const Strings& strings, bool binary, const std::function<std::string(int64_t)>& where) {
  Tree tree{binary ? "z" : "u",
            strings.size(),
            {nullptr, arrow_offsets(strings.offsets), strings.bytes.data}};
  std::uint8_t all_bits = 0;
  for (const std::uint8_t byte : strings.bytes.values<std::uint8_t>()) all_bits |= byte;
  for (int64_t i = 0; !binary && all_bits >= 0x80 && i < tree.length; ++i) {
    if (is_utf8(strings[i])) continue;
    fail<Damage>("{} holds \"{}\", which is not UTF-8 as Arrow's strings are; pass binary=True",
                 where(i), printable(strings[i].substr(0, 40)));
  }
  if (strings.missing) {
    const auto missing = strings.missing->values<bool>();
    mark_missing(tree, [&](int64_t i) { return missing[i]; });
  }
  return shaped(strings.shape, std::move(tree));
}

// Labels of several types become text.
Tree dictionary_of(const std::vector<Label>& labels, bool binary) {
  std::optional<Tree> tree;
  const auto try_as = [&]<class T>(T) {
    std::vector<T> values;
    for (const Label& label : labels) {
      if (!std::holds_alternative<T>(label)) return;
      values.push_back(std::get<T>(label));
    }
    if (!values.empty()) tree = primitive(Array::copy_of(values));
  };
  try_as(int64_t{});
  try_as(double{});
  try_as(bool{});
  if (tree) return *std::move(tree);
  std::vector<std::string> names(labels.size());
  std::ranges::transform(labels, names.begin(), label_text);
  return texts(Strings::copy_of(names), binary,
               [](int64_t i) { return fmt::format("category {}", i); });
}

Tree coded(const Array& codes, const Tree& dictionary, bool ordered) {
  const auto wide = codes.values<int64_t>();
  const Array narrow = Array::empty(DType::Int32, {codes.size()});
  std::ranges::transform(wide, narrow.values<std::int32_t>().begin(), [](int64_t code) {
    return static_cast<std::int32_t>(std::max<int64_t>(code, 0));
  });
  Tree tree = primitive(narrow);
  mark_missing(tree, [&](int64_t i) { return wide[i] < 0; });
  tree.dictionary.push_back(dictionary);
  tree.ordered = ordered;
  return shaped(codes.shape, std::move(tree));
}

// Builds a record batch, with a struct for each group in the fields' names.
class Nester {
 public:
  explicit Nester(int64_t rows) : root_{"+s", rows} {}

  void add(std::string_view name, Tree tree) {
    Tree* parent = &root_;
    for (size_t begin = 0, depth = 0;; ++depth) {
      size_t end = name.find('/', begin);
      if (end == begin || end == name.size() - 1 || depth == kMostStructDepth) end = name.npos;
      const bool is_field = end == name.npos;
      const auto [entry, is_new] =
          places_.try_emplace(name.substr(0, end), Place{parent->children.size(), is_field});
      if (!is_new && (is_field || entry->second.is_field)) {
        fail<ValueError>(
            "'{}' is both a field and a group of fields, which Arrow cannot nest; "
            "rename one",
            entry->first);
      }
      std::string own(name.substr(begin, end - begin));
      if (!is_utf8(own) || own.find('\0') != own.npos) own = printable(own);
      if (is_field) return parent->children.push_back(named(std::move(own), std::move(tree)));
      if (is_new) parent->children.push_back(named(std::move(own), {"+s", root_.length}));
      parent = &parent->children[entry->second.index];
      begin = end + 1;
    }
  }

  Tree finish() && { return std::move(root_); }

 private:
  struct Place {
    size_t index;
    bool is_field;
  };

  Tree root_;
  std::map<std::string_view, Place> places_;
};

}  // namespace

Encoder::Encoder(Dataset dataset, bool binary) : dataset_(std::move(dataset)), binary_(binary) {
  const std::vector<NamedColumn>& columns = dataset_.table().columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = *columns[i].column;
    if (!column.field().categories) continue;
    dictionaries_[i] = naming([&] { return column.origin(); },
                              [&] { return dictionary_of(*column.field().categories, binary); });
  }
}

Tree Encoder::encode(const Batch& batch) const {
  const std::vector<NamedColumn>& columns = dataset_.table().columns;
  Nester nester(batch.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    nester.add(columns[i].name, naming([&] { return columns[i].column->origin(); },
                                       [&] { return encode_field(i, batch); }));
  }
  return std::move(nester).finish();
}

Tree Encoder::encode_field(size_t index, const Batch& batch) const {
  const Field& field = dataset_.schema().fields()[index];
  const Value& value = batch.fields[index].second;
  if (field.categories)
    return coded(std::get<Array>(value), dictionaries_.at(index), field.ordered);
  if (field.kind == Kind::Dense) return numbers(std::get<Array>(value));
  if (field.kind == Kind::Sparse) return sparse_lists(std::get<Csr>(value));
  if (field.kind == Kind::Ragged) return ragged_lists(std::get<Ragged>(value));
  return texts(
      std::get<Strings>(value), binary_ || field.fixed_length || field.binary, [&](int64_t i) {
        return fmt::format("row {}", batch.rows.values<int64_t>()[i / product(field.shape)]);
      });
}

}  // namespace batchmill::arrow
