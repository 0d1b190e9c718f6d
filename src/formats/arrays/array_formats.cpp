#include "formats/arrays/array_formats.h"

#include "core/text.h"

namespace batchmill {

Table table_of_one(NamedColumn column, const Input& input, const OpenOptions& options) {
  for (const std::string& given : options.fields.value_or(std::vector<std::string>{})) {
    if (is_within(column.name, trim_slashes(given))) continue;
    fail<KeyError>("{}: {}", input.name, unknown_name("field", given, {column.name}));
  }
  return Table::of({std::move(column)});
}

StoredItem item_of(const NamedColumn& named) {
  const Field& field = named.column->field();
  StoredItem item{named.name, field.shape,
                  field.kind == Kind::String ? "string" : std::string(dtype_name(field.dtype)),
                  join(named.column->layout().notes, "; ")};
  if (field.kind == Kind::Sparse) item.type.insert(0, "sparse ");
  if (field.kind == Kind::Ragged) {
    item.type.insert(0, "sequence of ");
    item.shape.erase(item.shape.begin());
  }
  item.shape.insert(item.shape.begin(), named.column->rows());
  return item;
}

std::vector<StoredItem> items_by_opening(const Input& input, const OpenOptions& options) {
  std::vector<StoredItem> items;
  for (const NamedColumn& named : input.format->open(input, options).columns) {
    items.push_back(item_of(named));
  }
  return items;
}

}  // namespace batchmill
