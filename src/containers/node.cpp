#include "containers/node.h"

#include <algorithm>
#include <map>

#include "core/dtype.h"
#include "core/sync.h"
#include "core/text.h"

namespace batchmill {
namespace {

bool is_empty(const Value& value) {
  const auto* array = std::get_if<Array>(&value);
  return (array ? array->size() : std::get<Strings>(value).size()) == 0;
}

}  // namespace

struct Node::Tree {
  std::string file_name;
  Mutex mutex;
  std::map<std::string, std::weak_ptr<const StoredArray>> arrays;
};

std::vector<std::string> names_in_path(std::string_view path) {
  std::vector<std::string> names;
  for (size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
    end = std::min(path.find('/', begin), path.size());
    const std::string_view name = path.substr(begin, end - begin);
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

Node::Node(std::string file_name, std::shared_ptr<const Object> root)
    : tree_(std::make_shared<Tree>()), object_(std::move(root)) {
  tree_->file_name = std::move(file_name);
}

std::string Node::origin() const { return tree_->file_name + (path_.empty() ? "" : ": ") + path_; }

std::string Node::identity() const {
  return naming([&] { return origin(); }, [&] { return object_->identity(); });
}

std::vector<std::string> Node::names() const {
  if (!is_group()) return {};
  return naming([&] { return origin(); }, [&] { return object_->names(); });
}

std::optional<Node> Node::find(std::string_view path) const {
  if (path.find('\0') != std::string_view::npos) return std::nullopt;
  Node node = *this;
  path = trim_slashes(path);
  if (!path.empty()) node.path_.append(path_.empty() ? "" : "/").append(path);
  int links = 0;
  for (const std::string& name : names_in_path(path)) {
    if (!node.is_group()) return std::nullopt;
    node.object_ = naming([&] { return node.origin(); }, [&] { return node.object_->child(name); });
    if (!node.object_) return std::nullopt;
    links += node.object_->links_followed();
    if (links > kMostDepth) {
      fail<FormatError>("{}: it is a chain of over {} links, or a loop", node.origin(), kMostDepth);
    }
  }
  return node;
}

Node Node::operator[](std::string_view path) const {
  std::optional<Node> node = find(path);
  if (!node) fail<FormatError>("{}: expected '{}' in it, but it is missing", origin(), path);
  return *std::move(node);
}

ArrayPtr Node::array() const {
  if (!is_array()) fail<FormatError>("{}: expected a dataset, found a group", origin());
  const auto known_or = [&](const ArrayPtr& made) {
    const std::lock_guard lock(tree_->mutex);
    // Over thousands of small files, expired entries add up. In a large tree, a sweep on each call
    // would take quadratic time.
    if (tree_->arrays.size() <= 32)
      std::erase_if(tree_->arrays, [](const auto& one) { return one.second.expired(); });
    std::weak_ptr<const StoredArray>& slot = tree_->arrays[path_];
    if (ArrayPtr known = slot.lock()) return known;
    slot = made;
    return made;
  };
  if (ArrayPtr known = known_or(nullptr)) return known;
  // It is made outside the lock, since that may wait for a server.
  return known_or(naming([&] { return origin(); }, [&] { return object_->array(origin()); }));
}

std::vector<std::string> Node::arrays_in_use() const {
  const std::lock_guard lock(tree_->mutex);
  std::vector<std::string> paths;
  for (const auto& [path, array] : tree_->arrays) {
    if (!array.expired()) paths.push_back(path);
  }
  return paths;
}

std::vector<std::string> Node::attribute_names() const {
  auto names = naming([&] { return origin(); }, [&] { return object_->attribute_names(); });
  std::ranges::sort(names);
  return names;
}

std::optional<Value> Node::attribute(const std::string& name) const {
  return naming([&] { return fmt::format("{}: the attribute '{}'", origin(), name); },
                [&] { return object_->attribute(name); });
}

std::optional<std::vector<std::string>> Node::texts_attribute(const std::string& name) const {
  const std::optional<Value> value = attribute(name);
  if (!value) return std::nullopt;
  std::vector<std::string> texts;
  if (is_empty(*value)) return texts;
  const auto* strings = std::get_if<Strings>(&*value);
  if (!strings) fail<FormatError>("{}: the attribute '{}' is not text", origin(), name);
  for (int64_t i = 0; i < strings->size(); ++i) texts.emplace_back((*strings)[i]);
  return texts;
}

std::optional<std::string> Node::text_attribute(const std::string& name) const {
  const auto texts = texts_attribute(name);
  if (!texts) return std::nullopt;
  if (texts->size() > 1) {
    fail<FormatError>("{}: expected one string in the attribute '{}', found {}", origin(), name,
                      texts->size());
  }
  return texts->empty() ? std::string() : texts->front();
}

std::optional<Shape> Node::integers_attribute(const std::string& name) const {
  const std::optional<Value> value = attribute(name);
  if (!value) return std::nullopt;
  if (is_empty(*value)) return Shape{};
  const auto* array = std::get_if<Array>(&*value);
  if (!array) fail<FormatError>("{}: the attribute '{}' is not numeric", origin(), name);
  Shape integers(array->size());
  convert(array->data.get(), array->dtype, reinterpret_cast<std::byte*>(integers.data()),
          DType::Int64, array->size());
  return integers;
}

}  // namespace batchmill
