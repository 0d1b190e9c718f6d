#include "keras_store/array_reader.h"

#include <numeric>

#include "containers/hdf5/whole_value.h"
#include "dataset/table.h"

namespace batchmill {

using Members = std::vector<std::string>;

ArrayReader::ArrayReader(const Node& node, const std::vector<AxisRange>& ranges)
    : node_(node), array_(node.array()), leaves_(make_leaves(ranges)) {}

Table ArrayReader::make_leaves(const std::vector<AxisRange>& ranges) {
  std::vector<NamedColumn> columns;
  hdf5::assemble(array_->type, {}, [&](const Members& members, const Leaf& /*leaf*/) {
    columns.push_back(
        {member_name(node_.path(), members), column_of(array_, {members, 0, ranges})});
    return Array{};
  });
  return Table::of(std::move(columns));
}

StoredValue ArrayReader::read(std::span<const int64_t> rows) const {
  const Batch batch = leaves_.read(rows);
  Shape shape = array_->shape;
  shape[0] = std::ssize(rows);
  size_t next = 0;
  const auto read_leaf = [&](const Members& /*path*/, const Leaf& leaf) -> StoredValue {
    const Value& value = batch.fields[next++].second;
    if (leaf.type.kind == Type::Class::Opaque) return Opaque{std::get<Array>(value)};
    if (const auto* array = std::get_if<Array>(&value)) return *array;
    if (const auto* ragged = std::get_if<Ragged>(&value)) return *ragged;
    const auto& strings = std::get<Strings>(value);
    const bool fixed = leaf.type.kind == Type::Class::FixedString;
    Text text{strings.shape, {}, fixed ? leaf.type.size : 0, leaf.type.utf8};
    text.items.reserve(strings.size());
    for (int64_t i = 0; i < strings.size(); ++i) text.items.emplace_back(strings[i]);
    return text;
  };
  return hdf5::assemble(array_->type, shape, read_leaf);
}

StoredValue ArrayReader::read_all() const {
  const Column& first = *leaves_.table().columns[0].column;
  if (array_->type.kind == Type::Class::Number) {
    // Row numbers would take several times the memory of small numbers.
    Shape shape = first.field().shape;
    shape.insert(shape.begin(), first.rows());
    return Array{first.field().dtype, shape, read_range(first, 0, first.rows()).values};
  }
  const Array rows = Array::empty(DType::Int64, {first.rows()});
  const auto numbers = rows.values<int64_t>();
  std::iota(numbers.begin(), numbers.end(), 0);
  return read(numbers);
}

}  // namespace batchmill
