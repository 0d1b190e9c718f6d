#include "batchmill/inspect.h"

#include "containers/node.h"
#include "core/host.h"
#include "core/text.h"
#include "formats/inputs.h"
#include "formats/tables/groups.h"
#include "formats/tables/walk.h"

namespace batchmill {
namespace {

void add_items(const Node& node, std::vector<StoredItem>& items) {
  ArrayPtr array;
  std::string unreadable;
  try {
    array = node.array();
    array->require_readable();
  } catch (const FormatError& error) {
    unreadable = error.what();
  }
  if (!array) return items.push_back({.path = node.path(), .problem = unreadable});
  for (const std::vector<std::string>& members : member_paths(array->type)) {
    const Leaf leaf = leaf_of(array->type, members);
    StoredItem& item = items.emplace_back(StoredItem{
        member_name(node.path(), members), array->shape, leaf.type.text, array->storage_text,
        unreadable.empty() ? column_problem(*array, {members}) : unreadable});
    item.shape.insert(item.shape.end(), leaf.dims.begin(), leaf.dims.end());
    if (!leaf.inner_members.empty()) item.type = "sequence of " + leaf.item().type.text;
  }
}

// Files that are read together are still listed one by one, where each has a format.
std::vector<Input> single_inputs(const std::vector<Source>& sources, const OpenOptions& options) {
  const std::vector<Input> inputs = find_inputs(sources, options);
  for (const Input& input : inputs) {
    if (!input.format) refuse_format(input);
  }
  std::vector<Input> files = inputs[0].files;
  std::erase_if(files, [](const Input& file) { return !file.format; });
  return files.empty() ? inputs : files;
}

}  // namespace

std::vector<FileContents> inspect(const std::vector<Source>& sources, const OpenOptions& options) {
  std::vector<FileContents> files;
  for (const Input& input : single_inputs(sources, options)) {
    auto& items = files.emplace_back(FileContents{input.name, input.format->name}).items;
    if (input.format->items) items = input.format->items(input, options);
    if (!input.root) continue;
    for (const Node& group : selected_groups(*input.root, options)) {
      walk_arrays(
          group, [&](const Node& node) { add_items(node, items); },
          [&](const std::string& path, const FormatError& error) {
            items.push_back({.path = path, .problem = error.what()});
          });
    }
  }
  return files;
}

std::vector<std::pair<std::string, Value>> attributes(const Source& source, const std::string& path,
                                                      const OpenOptions& options) {
  const std::vector<Input> inputs = single_inputs({source}, options);
  const Input& input = inputs[0];
  const std::string& file = input.name;
  if (inputs.size() > 1) {
    fail<ValueError>("expected one file, found {} and {} more", file, inputs.size() - 1);
  }
  if (!input.root) fail<ValueError>("{} is {}, which has no attributes", file, input.format->name);
  const std::optional<Node> node = input.root->find(path);
  if (!node) fail<KeyError>("{}: there is no group or dataset '{}'", file, path);
  std::vector<std::pair<std::string, Value>> values;
  std::vector<std::string> left_out;
  for (const std::string& name : node->attribute_names()) {
    try {
      values.emplace_back(name, node->attribute(name).value());
    } catch (const FormatError& error) {
      left_out.emplace_back(error.what());
    }
  }
  if (!left_out.empty()) warn("left out " + join(left_out, "; ", 5));
  return values;
}

}  // namespace batchmill
