#include "formats/tables/attribute_fields.h"

#include <algorithm>

#include "core/text.h"
#include "dataset/memory_columns.h"

namespace batchmill {
namespace {

ColumnPtr one_row(Value value, const std::string& origin) {
  auto* array = std::get_if<Array>(&value);
  Shape& shape = array ? array->shape : std::get<Strings>(value).shape;
  shape.insert(shape.begin(), 1);
  return memory_column(value, origin);
}

std::optional<Value> attribute_at(const Node& group, const std::string& name) {
  if (std::optional<Value> value = group.attribute(name)) return value;
  const size_t slash = name.rfind('/');
  if (slash == std::string::npos || slash + 1 == name.size()) return std::nullopt;
  const std::optional<Node> below = group.find(name.substr(0, slash));
  return below ? below->attribute(name.substr(slash + 1)) : std::nullopt;
}

}  // namespace

ColumnPtr attribute_column(const Node& root, const Node& base, const std::string& name) {
  std::vector<Node> tried{base};
  for (;;) {
    const Node& group = tried.back();
    if (std::optional<Value> value = attribute_at(group, name)) {
      return one_row(*std::move(value),
                     fmt::format("{}: the attribute '{}'", group.origin(), name));
    }
    const std::string path = group.path();
    if (path.size() <= root.path().size()) break;
    const std::string above = path.substr(0, path.rfind('/') + 1);
    tried.push_back(root[above.substr(std::min(above.size(), root.path().size()))]);
  }
  std::vector<std::string> known;
  for (const Node& group : tried) {
    std::ranges::move(group.attribute_names(), std::back_inserter(known));
  }
  fail<KeyError>("{}: {}", base.origin(), unknown_name("attribute", name, known));
}

}  // namespace batchmill
