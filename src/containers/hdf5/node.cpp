#include "containers/hdf5/node.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "containers/hdf5/file.h"
#include "containers/hdf5/limits.h"
#include "containers/hdf5/locked_naming.h"
#include "containers/hdf5/stored_array.h"
#include "core/text.h"

namespace batchmill::hdf5 {
namespace {

std::string joined(const std::string& group, std::string_view name) {
  return fmt::format("{}{}{}", group, group.empty() || group.ends_with('/') ? "" : "/", name);
}

// Each name, after its place in the order of creation, or 0 if the group does not track that.
using Links = std::vector<std::pair<int64_t, std::string>>;

herr_t collect_link(hid_t /*group*/, const char* name, const H5L_info_t* link, void* out) {
  static_cast<Links*>(out)->emplace_back(link->corder_valid ? link->corder : 0, name);
  return 0;
}

}  // namespace

bool has_signature(const ByteSource& source) {
  std::array<std::byte, 8> found{};
  for (int64_t at = 0; at + 8 <= source.size(); at = at == 0 ? 512 : 2 * at) {
    source.read(at, found);
    if (std::memcmp(found.data(), "\x89HDF\r\n\x1a\n", 8) == 0) return true;
  }
  return false;
}

Node Node::open_root(SourcePtr source, bool allow_outside_links) {
  Node root;
  root.file_name_ = source->name();
  root.file_ = std::make_shared<File>(std::move(source), allow_outside_links);
  locked_naming([&] { return root.origin(); }, [&] { root.file_->object("/"); });
  return root;
}

std::string Node::origin() const { return path_.empty() ? file_name_ : file_name_ + ": " + path_; }

std::string Node::identity() const {
  return locked_naming([&] { return origin(); },
                       [&] {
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
                         return std::string(reinterpret_cast<const char*>(&address),
                                            sizeof address) +
                                file_->source()->location();
                       });
}

std::vector<std::string> Node::names() const {
  if (!is_group()) return {};
  const auto list = [&] {
    Links links;
    // For any other order libhdf5 builds a table, and frees wild pointers if a read fails halfway.
    check(H5Literate(file_->object(hard_path_), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr,
                     collect_link, &links),
          "list the group");
    return links;
  };
  Links links = locked_naming([&] { return origin(); }, list);
  std::ranges::sort(links);
  std::vector<std::string> names;
  names.reserve(links.size());
  for (auto& link : links) names.push_back(std::move(link.second));
  return names;
}

// Links are followed here and not by libhdf5, which would look for other files in the working
// directory, and anywhere else that a file names.
std::optional<Node> Node::follow(const std::string& name, int& links_left) const {
  if (!is_group()) return std::nullopt;
  const Handle group = file_->object(hard_path_);
  if (check(H5Lexists(group, name.c_str(), H5P_DEFAULT), "look it up") == 0) return std::nullopt;
  H5L_info_t link{};
  check(H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT), "read the link");

  Node node = *this;
  if (link.type == H5L_TYPE_HARD) {
    node.hard_path_ = joined(hard_path_, name);
    const H5I_type_t type = H5Iget_type(file_->object(node.hard_path_));
    node.kind_ = type == H5I_GROUP ? Kind::Group : type == H5I_DATASET ? Kind::Array : Kind::Other;
    return node;
  }

  if (--links_left < 0) fail<Damage>("it is a chain of over {} links, or a loop", kMostDepth);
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
  std::optional<Node> found = node.walk(target, links_left);
  if (!found) {
    fail<Damage>("it is a link to '{}', which does not exist in {}", target,
                 node.file_->source()->name());
  }
  return found;
}

std::optional<Node> Node::walk(std::string_view path, int& links_left) const {
  std::optional<Node> node = *this;
  for (size_t begin = 0; node && begin < path.size();) {
    const size_t end = std::min(path.find('/', begin), path.size());
    const std::string name(path.substr(begin, end - begin));
    if (!name.empty() && name != ".") node = node->follow(name, links_left);
    begin = end + 1;
  }
  return node;
}

std::optional<Node> Node::find(std::string_view path) const {
  if (path.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string shown = trim_slashes(path).empty() ? path_ : joined(path_, trim_slashes(path));
  std::optional<Node> node = locked_naming([&] { return file_name_ + ": " + shown; },
                                           [&] {
                                             int links_left = kMostDepth;
                                             return walk(path, links_left);
                                           });
  if (node) node->path_ = shown;
  return node;
}

Node Node::operator[](std::string_view path) const {
  std::optional<Node> node = find(path);
  if (!node) fail<FormatError>("{}: expected '{}' in it, but it is missing", origin(), path);
  return *std::move(node);
}

std::shared_ptr<const StoredArray> Node::array() const {
  if (!is_array()) fail<FormatError>("{}: expected a dataset, found a group", origin());
  auto array = locked_naming([&] { return origin(); },
                             [&] {
                               std::shared_ptr<const StoredArray> known =
                                   file_->array_at(path_).lock();
                               return known ? known : std::make_shared<const StoredArray>(*this);
                             });
  // It is shared only now, since a run that missed remote bytes may have made a wrong one.
  const Lock lock;
  std::weak_ptr<const StoredArray>& slot = file_->array_at(path_);
  if (auto known = slot.lock()) return known;
  slot = array;
  return array;
}

}  // namespace batchmill::hdf5
