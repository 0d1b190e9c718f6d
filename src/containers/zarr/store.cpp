#include "containers/zarr/store.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "containers/zarr/array.h"
#include "containers/zarr/documents.h"
#include "core/dtype.h"
#include "core/text.h"
#include "io/http.h"

namespace batchmill::zarr {
namespace {

using Entries = std::vector<Folder::Entry>;

// How far below a folder with no document others are looked for, and in how many of its subfolders.
constexpr int kMostImpliedLevels = 2;
constexpr int kMostImpliedTries = 16;

std::string last_name(std::string_view path) {
  path = trim_slashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

Entries entries_if_listable(const Folder& folder, const std::string& path) try {
  return folder.list(path, Folder::Depth::OneLevel);
} catch (const CannotList&) {
  return {};
}

bool is_document(const Folder::Entry& entry) {
  const std::string name = last_name(entry.path);
  return name == "zarr.json" || name == ".zarray" || name == ".zgroup" || name == ".zmetadata";
}

bool is_chunk(const Folder::Entry& entry) {
  const std::string name = last_name(entry.path);
  return name.find_first_not_of("0123456789.", name.starts_with('c') ? 1 : 0) == name.npos;
}

// Whether a folder with these entries and no document holds groups or arrays all the same.
bool implies_group(const Folder& folder, const Entries& entries, int levels = kMostImpliedLevels) {
  int tries = 0;
  return std::ranges::any_of(entries, [&](const Folder::Entry& entry) {
    if (!entry.path.ends_with('/') || ++tries > kMostImpliedTries) return false;
    const Entries below = folder.list(entry.path, Folder::Depth::OneLevel);
    return std::ranges::any_of(below, is_document) ||
           (levels > 1 && implies_group(folder, below, levels - 1));
  });
}

class Object final : public Node::Object {
 public:
  Object(Place place, Document document, std::shared_ptr<const Consolidated> consolidated)
      : place_(std::move(place)),
        document_(std::move(document)),
        consolidated_(consolidated ? std::move(consolidated)
                                   : consolidated_in(document_, place_.path)) {}

  Kind kind() const override { return document_.is_array ? Kind::Array : Kind::Group; }

  // Symbolic links can lead back to a group above.
  std::string identity() const override {
    std::error_code error;
    const auto real = std::filesystem::canonical(folder().name() + "/" + place_.path, error);
    return error ? place_.path : real.native();
  }

  std::vector<std::string> names() const override {
    std::set<std::string> names;
    const std::string& path = place_.path;
    if (consolidated_) {
      for (auto at = consolidated_->upper_bound(path);
           at != consolidated_->end() && at->first.starts_with(path); ++at) {
        names.insert(at->first.substr(path.size(), at->first.find('/', path.size()) - path.size()));
      }
    }
    try {
      for (const Folder::Entry& entry :
           trusts_copy() ? Entries() : folder().list(path, Folder::Depth::OneLevel)) {
        if (entry.path.ends_with('/')) names.insert(last_name(entry.path));
      }
    } catch (const CannotList&) {
      fail<CannotList>(
          "{}: HTTP cannot list a group, and the store has no consolidated metadata; name the "
          "arrays with fields=, or run zarr.consolidate_metadata on it",
          folder().name());
    }
    return {names.begin(), names.end()};
  }

  std::shared_ptr<const Node::Object> child(const std::string& name) const override {
    if (name == "..") return nullptr;
    Place place = place_;
    place.path.append(name).append("/");
    std::optional<Document> document = document_at(place.path);
    if (!document) return nullptr;
    return std::make_shared<Object>(std::move(place), *std::move(document), consolidated_);
  }

  std::vector<std::string> attribute_names() const override {
    std::vector<std::string> names;
    if (!attributes().is_object()) return names;
    for (const auto& [name, value] : attributes().get_ref<const Json::object_t&>()) {
      if (!value.is_null()) names.push_back(name);
    }
    return names;
  }

  std::optional<Value> attribute(const std::string& name) const override {
    if (name == "_FillValue" && has_xarray_fill()) return fill_as_attribute();
    const Json& value = optional_member(attributes(), name);
    return value.is_null() ? std::nullopt : std::optional(attribute_value(value));
  }

  ArrayPtr array(std::string origin) const override {
    return std::make_shared<const Array>(std::move(origin), place_, document_.source, document_.key,
                                         parse_metadata(*document_.json));
  }

 private:
  const Folder& folder() const { return *place_.folder; }

  // In version 2, xarray keeps this attribute in the array's own fill value.
  bool has_xarray_fill() const {
    return document_.is_array && document_.version == 2 &&
           !optional_member(*document_.json, "fill_value").is_null() &&
           !optional_member(attributes(), "_ARRAY_DIMENSIONS").is_null();
  }

  std::optional<Value> fill_as_attribute() const {
    const Metadata metadata = parse_metadata(*document_.json);
    const Type& type = metadata.type;
    if (type.kind != Type::Class::Number || !metadata.problem.empty()) return std::nullopt;
    auto fill = batchmill::Array::empty(type.dtype, {});
    std::ranges::copy(metadata.fill_value, fill.data.get());
    if (type.swapped) swap_bytes(fill.data.get(), type.dtype, 1);
    return fill;
  }

  const Json& attributes() const {
    if (document_.attributes) return *document_.attributes;
    return *attributes_.get([&] { return read_attributes(folder(), place_.path); });
  }

  // The consolidated copy may be out of date, so it comes first only where it saves requests.
  bool trusts_copy() const {
    return consolidated_ && document_.source && document_.source->remote();
  }

  std::optional<Document> document_at(const std::string& path) const {
    const auto copied = [&]() -> std::optional<Document> {
      if (!consolidated_) return std::nullopt;
      const auto at = consolidated_->lower_bound(path);
      if (at == consolidated_->end() || !at->first.starts_with(path)) return std::nullopt;
      return at->first == path ? at->second : implied_group();
    };
    if (trusts_copy()) return copied();
    const int usual = document_.version == 2 ? 2 : 3;
    if (auto own = read_document(folder(), path, usual)) return own;
    const Entries entries = entries_if_listable(folder(), path);
    if (std::ranges::any_of(entries, is_document)) {
      if (auto own = read_document(folder(), path, usual == 2 ? 3 : 2)) return own;
    }
    if (auto copy = copied()) {
      if (!entries.empty()) return copy;
      fail<Damage>("the consolidated metadata lists it, but its folder is missing or empty");
    }
    if (implies_group(folder(), entries)) return implied_group();
    if (std::ranges::any_of(entries, is_chunk)) {
      fail<Damage>("its folder holds chunks, but its {} is missing",
                   usual == 2 ? ".zarray" : "zarr.json");
    }
    return std::nullopt;
  }

  Document implied_group() const {
    return {.source = document_.source,
            .version = document_.version,
            .attributes = std::make_shared<const Json>()};
  }

  Place place_;
  Document document_;
  std::shared_ptr<const Consolidated> consolidated_;
  Lazy<JsonPtr> attributes_;
};

// A group that holds one array, and has its attributes.
class LoneArray final : public Node::Object {
 public:
  LoneArray(std::string name, std::shared_ptr<const Node::Object> array)
      : name_(std::move(name)), array_(std::move(array)) {}

  Kind kind() const override { return Kind::Group; }
  std::string identity() const override { return "/"; }
  std::vector<std::string> names() const override { return {name_}; }
  std::shared_ptr<const Node::Object> child(const std::string& name) const override {
    return name == name_ ? array_ : nullptr;
  }
  std::vector<std::string> attribute_names() const override { return array_->attribute_names(); }
  std::optional<Value> attribute(const std::string& name) const override {
    return array_->attribute(name);
  }
  ArrayPtr array(std::string /*origin*/) const override { return nullptr; }

 private:
  std::string name_;
  std::shared_ptr<const Node::Object> array_;
};

// "images" for "data/images.zarr.zip".
std::string field_name(const Place& place) {
  const std::filesystem::path path = std::filesystem::absolute(place.folder->name());
  std::string name = last_name(place.path.empty() ? path.lexically_normal().native() : place.path);
  for (const std::string_view suffix : {".zip", ".zarr"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return names_in_path(name).empty() ? "data" : name;
}

std::shared_ptr<const Object> top_object(const Place& place) {
  const Folder& folder = *place.folder;
  // A bucket that may not be listed denies every key that it lacks, such as the other version's.
  std::exception_ptr denied;
  const auto unless_denied = [&](const auto& read) -> decltype(read()) {
    try {
      return read();
    } catch (const AccessDenied&) {
      if (!denied) denied = std::current_exception();
      return {};
    }
  };
  if (auto found = unless_denied([&] { return read_document(folder, place.path, 3); })) {
    return std::make_shared<Object>(place, *std::move(found), nullptr);
  }
  auto copy = unless_denied([&] { return read_consolidated(folder, place.path); });
  const Document* copied = copy && copy->contains(place.path) ? &copy->at(place.path) : nullptr;
  std::optional<Document> found;
  if (!copied || !copied->source->remote()) {
    found = unless_denied([&] { return read_document(folder, place.path, 2); });
  }
  if (found || copied) return std::make_shared<Object>(place, found ? *found : *copied, copy);
  if (!denied) return nullptr;
  const Entries entries = unless_denied([&] { return entries_if_listable(folder, place.path); });
  if (entries.empty() || std::ranges::any_of(entries, is_document)) std::rethrow_exception(denied);
  return nullptr;
}

std::optional<Node> root_at(const FolderPtr& folder, const std::string& path) {
  const Place place{folder, path, path};
  std::string name = folder->name();
  if (name.size() > 1 && name.ends_with('/')) name.pop_back();
  std::shared_ptr<const Node::Object> top =
      naming([&] { return name; }, [&] { return top_object(place); });
  // Only its name tells a store with no document at the top from any other folder.
  if (!top &&
      (path.ends_with(".zarr/") || name.ends_with(".zarr") || name.ends_with(".zarr.zip")) &&
      implies_group(*folder, entries_if_listable(*folder, path))) {
    top = std::make_shared<Object>(place, Document{.attributes = std::make_shared<const Json>()},
                                   nullptr);
  }
  if (!top) return std::nullopt;
  if (top->kind() == Node::Object::Kind::Array) {
    top = std::make_shared<LoneArray>(field_name(place), top);
  }
  return Node(name, top);
}

}  // namespace

std::optional<Node> open_root(const FolderPtr& folder) { return root_at(folder, ""); }

std::optional<Node> open_zipped_root(const FolderPtr& folder) {
  std::string path;
  for (int depth = 0; depth < kMostDepth; ++depth) {
    Entries entries = folder->list(path, Folder::Depth::OneLevel);
    if (std::ranges::any_of(entries, is_document) || path.ends_with(".zarr/")) break;
    std::erase_if(entries, [](const Folder::Entry& entry) {
      return !entry.path.ends_with('/') || entry.path == "__MACOSX/";
    });
    if (entries.size() != 1) break;
    path = entries[0].path;
  }
  return root_at(folder, path);
}

std::vector<Node> collection_parts(const Node& root) {
  std::vector<Node> parts;
  const std::optional<Value> encoding = root.attribute("encoding-type");
  const auto* text = encoding ? std::get_if<Strings>(&*encoding) : nullptr;
  if (!text || text->size() != 1 || (*text)[0] != "annbatch-preshuffled") return parts;
  int64_t listed = 0;
  try {
    listed = std::ranges::count_if(
        root.names(), [](const std::string& name) { return name.starts_with("dataset_"); });
  } catch (const CannotList&) {
    listed = 1;
  }
  for (int64_t i = 0;; ++i) {
    const std::string name = fmt::format("dataset_{}", i);
    if (i >= listed && !root.find(name)) return parts;
    // This refuses a gap in the numbers, and a part that cannot be read.
    root[name];
    parts.emplace_back(root.origin() + "/" + name, root.object().child(name));
  }
}

}  // namespace batchmill::zarr
