#include "containers/hdf5/object.h"

#include <algorithm>

#include "containers/hdf5/dataset.h"
#include "containers/hdf5/misses.h"
#include "containers/unreadable_object.h"
#include "core/mapped.h"

namespace batchmill::hdf5 {
namespace {

// Each name, after its place in the order of creation, or 0 if the group does not track that.
using Links = std::vector<std::pair<int64_t, std::string>>;

herr_t collect_link(hid_t /*group*/, const char* name, const H5L_info_t* link, void* out) {
  static_cast<Links*>(out)->emplace_back(link->corder_valid ? link->corder : 0, name);
  return 0;
}

herr_t collect_name(hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* out) {
  static_cast<std::vector<std::string>*>(out)->emplace_back(name);
  return 0;
}

constexpr std::string_view kListAttributes = "list its attributes";

bool has_external_prefix(hid_t dataset) {
  const Handle access(H5Dget_access_plist(dataset), kListAttributes);
  return check(H5Pget_efile_prefix(access, nullptr, 0), kListAttributes) > 0;
}

// To iterate, newer libraries open the dataset again, which fails if it has that prefix.
std::vector<std::string> attribute_names_by_index(hid_t object) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  check(H5Oget_info3(object, &info, H5O_INFO_NUM_ATTRS), kListAttributes);
#else
  H5O_info_t info{};
  check(H5Oget_info2(object, &info, H5O_INFO_NUM_ATTRS), kListAttributes);
#endif
  std::vector<std::string> names;
  for (hsize_t i = 0; i < info.num_attrs; ++i) {
    const auto get = [&](char* out, size_t size) {
      return H5Aget_name_by_idx(object, ".", H5_INDEX_NAME, H5_ITER_NATIVE, i, out, size,
                                H5P_DEFAULT);
    };
    names.push_back(text_from(get, kListAttributes));
  }
  return names;
}

H5I_type_t type_of(File& file, const std::string& path) try {
  return H5Iget_type(file.object(path));
} catch (const Damage& damage) {
  throw UnreadableObject(file.source()->name() + ": " + path.substr(1), damage);
}

}  // namespace

Node known_root(const SourcePtr& source, bool allow_outside_links) {
  std::string name = source->name();
  const auto file = naming([&] { return name; },
                           [&] { return std::make_shared<File>(source, allow_outside_links); });
  return {std::move(name), std::make_shared<Object>(file)};
}

Node open_root(const SourcePtr& source, bool allow_outside_links) {
  Node root = known_root(source, allow_outside_links);
  locked_naming([&] { return root.origin(); }, [&] { Object::of(root).file().object("/"); });
  return root;
}

bool lies_in(const Node& root, const SourcePtr& source) {
  const auto* object = dynamic_cast<const Object*>(&root.object());
  return object && object->file().source() == source &&
         !locked([&] { return object->file().reaches_out(); });
}

Node as_root(const Node& group) {
  return {group.origin(), std::make_shared<Object>(Object::of(group))};
}

std::string Object::identity() const {
  return locked([&] {
    const Handle object = file_->object(hard_path_);
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info{};
    check(H5Oget_info3(object, &info, H5O_INFO_BASIC), "identify it");
    const auto& address = info.token;
#else
    H5O_info_t info{};
    check(H5Oget_info2(object, &info, H5O_INFO_BASIC), "identify it");
    const auto& address = info.addr;
#endif
    return std::string(reinterpret_cast<const char*>(&address), sizeof address) +
           file_->source()->location();
  });
}

std::vector<std::string> Object::names() const {
  Links links;
  locked([&] {
    links.clear();
    // For any other order libhdf5 builds a table, and frees wild pointers if a read fails halfway.
    check(H5Literate(file_->object(hard_path_), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr,
                     collect_link, &links),
          "list the group");
  });
  std::ranges::sort(links);
  return mapped(links, &Links::value_type::second);
}

// Links are followed here and not by libhdf5, which would look for other files in the working
// directory, and anywhere else that a file names. The count of links goes on from step to step, so
// links whose targets hold more links cannot multiply the work.
std::optional<Object> Object::follow(const std::string& name) const {
  if (kind_ != Kind::Group) return std::nullopt;
  const Handle group = file_->object(hard_path_);
  if (check(H5Lexists(group, name.c_str(), H5P_DEFAULT), "look it up") == 0) return std::nullopt;
  H5L_info_t link{};
  check(H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT), "read the link");

  Object node = *this;
  if (link.type == H5L_TYPE_HARD) {
    node.hard_path_ = hard_path_ + (hard_path_ == "/" ? "" : "/") + name;
    const H5I_type_t type = type_of(*file_, node.hard_path_);
    node.kind_ = type == H5I_GROUP ? Kind::Group : type == H5I_DATASET ? Kind::Array : Kind::Other;
    return node;
  }

  if (++node.links_ > kMostDepth)
    fail<Damage>("it is a chain of over {} links, or a loop", kMostDepth);
  std::string value(link.u.val_size, '\0');
  check(H5Lget_val(group, name.c_str(), value.data(), value.size(), H5P_DEFAULT), "read the link");
  const char* target = value.c_str();
  if (link.type != H5L_TYPE_SOFT) {
    const char* file_name = nullptr;
    check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file_name, &target),
          "read the link");
    node.file_ = file_->linked(file_name);
  }
  if (link.type != H5L_TYPE_SOFT || target[0] == '/') node.hard_path_ = "/";
  std::optional<Object> found = node;
  for (const std::string& step : names_in_path(target)) {
    found = found->follow(step);
    if (found) continue;
    fail<Damage>("it is a link to '{}', which does not exist in {}", target,
                 node.file_->source()->name());
  }
  return found;
}

std::shared_ptr<const Node::Object> Object::child(const std::string& name) const {
  Object start = *this;
  start.links_ = 0;
  std::optional<Object> found = locked([&] { return start.follow(name); });
  return found ? std::make_shared<Object>(*std::move(found)) : nullptr;
}

std::vector<std::string> Object::attribute_names() const {
  std::vector<std::string> names;
  locked([&] {
    names.clear();
    const Handle object = file_->object(hard_path_);
    if (kind_ == Kind::Array && has_external_prefix(object)) {
      names = attribute_names_by_index(object);
      return;
    }
    // In the native order, for the reason given in `names`.
    check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name, &names),
          kListAttributes);
  });
  return names;
}

ArrayPtr Object::array(std::string origin) const {
  // Its node keeps a weak pointer, which would pin the memory of a `make_shared`.
  return locked([&] { return std::make_unique<const Dataset>(*this, origin); });
}

}  // namespace batchmill::hdf5
