#include "batchmill/store.h"

#include "containers/hdf5/whole_value.h"
#include "core/text.h"
#include "io/sources.h"
#include "keras_store/array_reader.h"
#include "keras_store/split_lists.h"
#include "keras_store/store_file.h"

namespace batchmill {
namespace {

// The file's mutex for one call, and the group that the call is about.
class Visit {
 public:
  Visit(StoreFile& file, const std::string& path)
      : lock_(file.mutex()), file_(file), root_(file.root()), group_(root_[path]) {}

  const Node& group() const { return group_; }

  // As in HDF5, a leading slash starts from the root.
  const Node& start_of(const std::string& name) const {
    return name.starts_with('/') ? root_ : group_;
  }

  std::optional<Node> find(const std::string& name) const {
    return name.empty() ? std::nullopt : start_of(name).find(name);
  }

  FindAttribute attributes() const {
    return [this](const std::string& name) { return hdf5::read_attribute(group_, name); };
  }

  // Lets other threads go on, which is safe only if none of them can write.
  void share() {
    if (file_.read_only()) lock_.unlock();
  }

  void require_name(const std::string& name) const {
    file_.require_writable();
    if (name.empty() || name.find('\0') != std::string::npos) {
      fail<ValueError>("{}: a name cannot be empty or hold a null byte", group_.origin());
    }
  }

  void require_free(const std::string& name) const {
    require_name(name);
    if (const std::optional<Node> node = find(name)) {
      fail<KeyError>("{}: {} of this name exists, and cannot be overwritten", node->origin(),
                     node->is_group() ? "a group" : "a dataset");
    }
  }

  // Runs `work`, and names the entry in errors from code that knows nothing of files.
  template <class Work>
  decltype(auto) about(const std::string& name, const Work& work) const {
    const auto where = [&] { return fmt::format("{}: '{}'", group_.origin(), name); };
    try {
      return naming(where, work);
    } catch (const ValueError& error) {
      fail<ValueError>("{}: {}", where(), error.what());
    } catch (const KeyError& error) {
      fail<KeyError>("{}: {}", where(), error.what());
    }
  }

  void apply(const Node& target, const std::string& name, hdf5::Edit edit) {
    if (&hdf5::Object::of(target).file() != &hdf5::Object::of(root_).file()) {
      fail<ValueError>("{}: cannot write there, as it is a link into another file",
                       target.origin());
    }
    edit.group = hdf5::Object::of(target).hard_path();
    about(name, [&] { file_.edit(edit); });
  }

  // Creates an array, or a group if there is no value, and returns its path.
  std::string create(const std::string& name, const StoredValue* value) {
    require_free(name);
    // Links are followed here, as far as the path exists, so that libhdf5 meets none.
    Node parent = start_of(name);
    std::string_view rest = trim_slashes(name);
    for (size_t slash = 0; (slash = rest.find('/')) != std::string_view::npos;) {
      const std::optional<Node> next = parent.find(rest.substr(0, slash));
      if (!next) break;
      if (!next->is_group()) fail<KeyError>("{}: it is a dataset, not a group", next->origin());
      parent = *next;
      rest.remove_prefix(slash + 1);
    }
    hdf5::Edit edit{.create = std::string(rest), .array = value};
    if (rest.find('/') == std::string_view::npos) {
      // An attribute of this name would hide the new entry from a reader that looks there first.
      edit.remove_attributes =
          plan_attribute(edit.create, std::nullopt, [&](const std::string& key) {
            return hdf5::read_attribute(parent, key);
          }).remove;
    }
    apply(parent, name, edit);
    return parent.path().empty() ? edit.create : parent.path() + "/" + edit.create;
  }

 private:
  std::unique_lock<Mutex> lock_;
  StoreFile& file_;
  Node root_;
  Node group_;
};

[[noreturn]] void refuse_name(const Node& group, std::string_view what, const std::string& name) {
  fail<KeyError>("{}: it has no {} '{}'", group.origin(), what, name);
}

}  // namespace

Store::Store(std::shared_ptr<StoreFile> file, std::string path)
    : file_(std::move(file)), path_(std::move(path)) {}

Store Store::open(const std::string& path, Mode mode) {
  if (mode == Mode::Read) return {std::make_shared<StoreFile>(open_source(path)), ""};
  return {std::make_shared<StoreFile>(mode == Mode::Write ? replacement_file(path)
                                                          : file_in_place(path)),
          ""};
}

Store Store::in_memory() { return {std::make_shared<StoreFile>(writable_memory({})), ""}; }

Store Store::from_bytes(std::span<const std::byte> image, Mode mode) {
  if (mode == Mode::Write) return in_memory();
  if (image.empty()) fail<FormatError>("expected the bytes of an HDF5 file, found none");
  const WritablePtr copy = writable_memory(image);
  if (mode == Mode::Read) return {std::make_shared<StoreFile>(SourcePtr(copy)), ""};
  return {std::make_shared<StoreFile>(copy), ""};
}

bool Store::read_only() const { return file_->read_only(); }

std::vector<std::string> Store::names() const { return Visit(*file_, path_).group().names(); }

Store::Entry Store::entry(const std::string& name) const {
  const Visit visit(*file_, path_);
  const std::optional<Node> node = visit.find(name);
  return !node ? Entry::Missing : node->is_group() ? Entry::Group : Entry::Array;
}

StoredValue Store::array(const std::string& name) const {
  Visit visit(*file_, path_);
  const std::optional<Node> node = visit.find(name);
  if (!node || !node->is_array()) refuse_name(visit.group(), "dataset", name);
  visit.share();
  const auto array = node->array();
  return array->shape.empty() ? hdf5::read_whole(*node) : ArrayReader(*node).read_all();
}

Store Store::group(const std::string& name) const {
  const Visit visit(*file_, path_);
  const std::optional<Node> node = visit.find(name);
  if (!node || !node->is_group()) refuse_name(visit.group(), "group", name);
  return {file_, node->path()};
}

void Store::write_array(const std::string& name, const StoredValue& value) {
  Visit(*file_, path_).create(name, &value);
}

Store Store::create_group(const std::string& name) {
  return {file_, Visit(*file_, path_).create(name, nullptr)};
}

std::vector<std::string> Store::attribute_names() const {
  return Visit(*file_, path_).group().attribute_names();
}

std::optional<StoredValue> Store::attribute(const std::string& name) const {
  return Visit(*file_, path_).attributes()(name);
}

std::optional<StoredValue> Store::split_list(const std::string& name) const {
  return join_list(name, Visit(*file_, path_).attributes());
}

void Store::write_attribute(const std::string& name, const StoredValue& value) {
  Visit visit(*file_, path_);
  visit.require_free(name);
  const AttributePlan plan =
      visit.about(name, [&] { return plan_attribute(name, value, visit.attributes()); });
  hdf5::Edit edit{.remove_attributes = plan.remove};
  for (const auto& [key, part] : plan.write) edit.attributes.emplace_back(key, &part);
  visit.apply(visit.group(), name, edit);
}

void Store::replace_attribute(const std::string& name, const std::optional<StoredValue>& value) {
  Visit visit(*file_, path_);
  visit.require_name(name);
  hdf5::Edit edit{.remove_attributes = {name}};
  if (value) edit.attributes.emplace_back(name, &*value);
  visit.apply(visit.group(), name, edit);
}

std::vector<std::byte> Store::to_bytes() const {
  const std::lock_guard lock(file_->mutex());
  return file_->bytes();
}

void Store::flush() {
  const std::lock_guard lock(file_->mutex());
  file_->flush();
}

void Store::close() {
  const std::lock_guard lock(file_->mutex());
  file_->close(true);
}

void Store::discard() {
  const std::lock_guard lock(file_->mutex());
  file_->close(false);
}

}  // namespace batchmill
