#include "batchmill/inspect.h"

#include "formats/inputs.h"
#include "formats/tables/walk.h"
#include "hdf5/columns.h"

namespace batchmill {
namespace {

StoredItem item_of(const hdf5::Node& node) {
  StoredItem item{node.path()};
  try {
    const auto array = node.array();
    item = {node.path(), array->shape(), array->type().text, array->storage_text()};
    item.problem = array->shape().empty()
                       ? "it is a scalar"
                       : hdf5::type_problem(hdf5::leaf_of(array->type(), {}).type);
    array->require_readable();
  } catch (const FormatError& error) {
    item.problem = error.what();
  }
  return item;
}

}  // namespace

std::vector<FileContents> inspect(const std::vector<Source>& sources, const OpenOptions& options) {
  std::vector<FileContents> files;
  visit_inputs(sources, options, [&](const Input& input, const Format& format) {
    auto& items =
        files.emplace_back(FileContents{input.source->name(), std::string(format.name)}).items;
    if (!input.root) return;
    walk_arrays(
        *input.root, [&](const hdf5::Node& node) { items.push_back(item_of(node)); },
        [&](const std::string& path, const std::string& error) {
          items.push_back({.path = path, .problem = error});
        });
  });
  return files;
}

}  // namespace batchmill
