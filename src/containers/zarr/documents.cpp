#include "containers/zarr/documents.h"

#include <algorithm>

#include "containers/node.h"
#include "core/text.h"

namespace batchmill::zarr {
namespace {

constexpr int64_t kMostDocumentBytes = 128 * kMiB;

std::optional<Document> read_file(const Folder& folder, const std::string& path,
                                  std::string_view name, int version) {
  Document document{.key = path + std::string(name), .version = version};
  document.source = folder.open({document.key});
  if (!document.source) return std::nullopt;
  try {
    const int64_t size = document.source->size();
    if (size > kMostDocumentBytes) {
      fail<Damage>("its {} are over the limit of {}", bytes_text(size),
                   bytes_text(kMostDocumentBytes));
    }
    std::string text(size, '\0');
    if (size > 0) document.source->read(0, std::as_writable_bytes(std::span(text)));
    document.json = std::make_shared<const Json>(parse_document(text));
  } catch (const Damage& damage) {
    fail<Damage>("{}: {}", name, damage.what());
  }
  return document;
}

void describe_version_3(Document& document) {
  const Json& kind = member(*document.json, "node_type");
  if (kind != "array" && kind != "group") refuse("an array or a group", kind);
  document.is_array = kind == "array";
  document.attributes = {document.json, &optional_member(*document.json, "attributes")};
}

// The path that a key of consolidated metadata stands for.
std::string path_of(std::string path, const std::string& key) {
  const std::vector<std::string> names = names_in_path(key);
  if (key.starts_with('/') || std::ranges::count(names, "..") > 0) {
    fail<Damage>("its consolidated metadata has the key '{}', which leads out of the store",
                 printable(key.substr(0, 200)));
  }
  if (std::ssize(names) > kMostDepth) {
    fail<Damage>("its consolidated metadata has groups nested over {} levels deep", kMostDepth);
  }
  for (const std::string& name : names) path.append(name).append("/");
  return path;
}

const Json::object_t& listed_in(const Json& consolidated) {
  const Json& listed = member(consolidated, "metadata");
  if (!listed.is_object()) refuse("an object for the consolidated metadata", listed);
  return listed.get_ref<const Json::object_t&>();
}

void add_listed(const Document& group, const std::string& path, Consolidated& out) {
  const Json& consolidated = optional_member(*group.json, "consolidated_metadata");
  if (consolidated.is_null()) return;
  for (const auto& [key, json] : listed_in(consolidated)) {
    Document document = group;
    document.json = {group.json, &json};
    describe_version_3(document);
    const std::string own = path_of(path, key);
    add_listed(document, own, out);
    out[own] = std::move(document);
  }
}

}  // namespace

std::optional<Document> read_document(const Folder& folder, const std::string& path, int version) {
  std::optional<Document> found =
      read_file(folder, path, version == 3 ? "zarr.json" : ".zarray", version);
  if (!found) return version == 3 ? found : read_file(folder, path, ".zgroup", version);
  found->is_array = true;
  if (version == 3) describe_version_3(*found);
  return found;
}

JsonPtr read_attributes(const Folder& folder, const std::string& path) {
  const std::optional<Document> found = read_file(folder, path, ".zattrs", 2);
  return found ? found->json : std::make_shared<const Json>();
}

std::shared_ptr<const Consolidated> consolidated_in(const Document& group,
                                                    const std::string& path) {
  Consolidated all;
  if (group.json && group.version == 3 && !group.is_array) add_listed(group, path, all);
  return all.empty() ? nullptr : std::make_shared<const Consolidated>(std::move(all));
}

std::shared_ptr<const Consolidated> read_consolidated(const Folder& folder,
                                                      const std::string& path) {
  const std::optional<Document> file = read_file(folder, path, ".zmetadata", 2);
  if (!file) return nullptr;
  Consolidated all;
  for (const auto& [key, json] : listed_in(*file->json)) {
    path_of(path, key);  // It refuses a key that leads out of the store.
    const size_t name = key.rfind('/') + 1;
    const std::string_view kind = std::string_view(key).substr(name);
    if (kind != ".zarray" && kind != ".zgroup") continue;
    Document& document = all[path_of(path, key.substr(0, name))] = *file;
    document.json = {file->json, &json};
    document.is_array = kind == ".zarray";
    document.attributes = {file->json, &optional_member(member(*file->json, "metadata"),
                                                        key.substr(0, name) + ".zattrs")};
  }
  return std::make_shared<const Consolidated>(std::move(all));
}

}  // namespace batchmill::zarr
