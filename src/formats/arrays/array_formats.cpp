#include "formats/arrays/array_formats.h"

#include "core/text.h"
#include "io/sources.h"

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

std::string advice_for(const Input& input) {
  const std::string name = base_name(*input.source);
  if (input.head.starts_with("ARROW1") || name.ends_with(".arrow")) {
    return "Open an Arrow IPC file with pyarrow, and pass its table to from_arrow";
  }
  if (is_zip(input.head) && name.ends_with(".npz")) return "An .npz may hold only .npy files";
  if (is_gzip(input.head) || is_zip(input.head) || is_tar(input.head)) {
    return "Unpack it, if it holds NumPy, Parquet, Matrix Market or token files";
  }
  for (const char* signature : {"BZh",
                                "\xfd"
                                "7zXZ",
                                "\x28\xb5\x2f\xfd", "7z\xbc\xaf"}) {
    if (input.head.starts_with(signature)) return "Unpack it: only gzip, zip and tar are read";
  }
  return "If it is a flat file of tokens, pass dtype= (such as \"uint16\") with sequence_length= "
         "or separator=, and header_bytes= if it has a header. Of Megatron's pair, open the .idx";
}

}  // namespace batchmill
