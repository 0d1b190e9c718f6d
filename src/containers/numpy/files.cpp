#include "containers/numpy/files.h"

#include <algorithm>
#include <map>

#include "chunked/scalar_array.h"
#include "io/archives/inflating_source.h"
#include "io/archives/zip_folder.h"

namespace batchmill::numpy {
namespace {

// In Fortran order the values of a row lie far apart, so rows are read in slabs of at least these.
constexpr int64_t kLeastSlabRows = 256;
constexpr int64_t kSlabBytes = 512 * kKiB;
// The way back to each slab of a deflated array takes 40 KiB.
constexpr int64_t kDeflatedSlabBytes = 2 * kMiB;

// For the header of a member, or a scalar: all the rest need not be inflated for those.
SourcePtr start_of(const SourcePtr& file) {
  return is_inflated_in_memory(*file) ? inflating_source(file, file->size(), 1) : file;
}

// The source inflates the slabs itself. This filter only copies, and is there so that each slab is
// read whole.
int64_t fill_slab(codec::Input slab, codec::Output out) {
  std::ranges::fill(
      std::ranges::copy(slab.first(std::min(slab.size(), out.size())), out.begin()).out, out.end(),
      std::byte{});
  return std::ssize(out);
}

// A chunk is one value of each row of a slab: those do lie side by side.
class FortranIndex final : public ChunkIndex {
 public:
  FortranIndex(const StoredArray& array, int64_t address) : array_(array), address_(address) {}

  std::vector<ChunkPlace> locate(std::span<const Shape> origins) const override {
    const Shape& shape = array_.shape;
    const int64_t size = array_.type.size;
    std::vector<ChunkPlace> places;
    places.reserve(origins.size());
    for (const Shape& origin : origins) {
      int64_t first = 0;
      for (size_t axis = shape.size(); axis-- > 0;) first = first * shape[axis] + origin[axis];
      const int64_t rows = std::min(array_.chunk[0], shape[0] - origin[0]);
      places.push_back({array_.source, {address_ + first * size, rows * size}});
    }
    return places;
  }

 private:
  const StoredArray& array_;
  int64_t address_;
};

class FlatArray final : public StoredArray, public ScalarArray {
 public:
  // `file` is `container` itself, or a member of it.
  FlatArray(const SourcePtr& file, const ByteSource& container, Header header, std::string name)
      : address_(header.address),
        identity_(Identity::of("flat array", container,
                               file->name().substr(container.name().size()), address_, header.shape,
                               header.type.text)) {
    origin = std::move(name);
    source = file;
    file_bytes = file->size();
    shape = std::move(header.shape);
    type = std::move(header.type);
    if (type.kind == Type::Class::Unsupported) {
      problem = fmt::format("its type ({}) has no column form", type.text);
    }
    fill_value.resize(type.size);
    store_flat(file, address_);
    const auto long_axes = std::ranges::count_if(shape, [](int64_t size) { return size > 1; });
    if (shape.empty() || product(shape) == 0) return;
    if (header.fortran_order && long_axes > 1) {
      store_by_columns();
    } else if (is_inflated_in_memory(*file)) {
      store_deflated();
    }
  }

  // The one row of a scalar.
  FlatArray(const FlatArray& scalar, Shape one)
      : address_(scalar.address_), identity_(scalar.identity_) {
    origin = scalar.origin;
    source = scalar.source;
    file_bytes = scalar.file_bytes;
    shape = std::move(one);
    type = scalar.type;
    problem = scalar.problem;
    fill_value = scalar.fill_value;
    store_flat(source, address_);
    if (is_inflated_in_memory(*source)) store_deflated();
  }

  ArrayPtr as_one_row() const override { return std::make_shared<FlatArray>(*this, Shape{1}); }

  std::vector<SourcePtr> require_readable() const override {
    if (!problem.empty()) fail<FormatError>("{}: {}", origin, problem);
    return {source};
  }

  Identity identity() const override { return identity_; }
  int64_t address() const { return address_; }

 private:
  void store_by_columns() {
    const int64_t row_bytes = product(std::span(shape).subspan(1)) * type.size;
    chunk.assign(shape.size(), 1);
    chunk[0] = std::min(shape[0], std::max(kLeastSlabRows, kSlabBytes / row_bytes));
    storage_text = "Fortran order";
    if (is_inflated_in_memory(*source)) storage_text += ", deflated and held in memory";
    index = std::make_unique<FortranIndex>(*this, address_);
  }

  void store_deflated() {
    cut_into_slabs(kDeflatedSlabBytes);
    const Shape slab = chunk;
    store_flat(inflating_source(source, address_, product(slab) * type.size), address_);
    chunk = slab;
    filters = {{.stored_name = "deflate", .decode = fill_slab}};
    storage_text = "deflated";
  }

  int64_t address_;
  Identity identity_;
};

struct Contents {
  SourcePtr container;
  // By path, without ".npy".
  std::map<std::string, SourcePtr> arrays;
};

class Object final : public Node::Object {
 public:
  Object(std::shared_ptr<const Contents> contents, std::string path)
      : contents_(std::move(contents)), path_(std::move(path)) {}

  Kind kind() const override {
    return contents_->arrays.contains(path_) ? Kind::Array : Kind::Group;
  }
  std::string identity() const override { return path_; }

  std::vector<std::string> names() const override {
    const std::string prefix = path_of("");
    std::vector<std::string> names;
    for (auto at = contents_->arrays.lower_bound(prefix); lies_below(at, prefix); ++at) {
      const std::string_view rest = std::string_view(at->first).substr(prefix.size());
      const std::string_view name = rest.substr(0, rest.find('/'));
      if (names.empty() || names.back() != name) names.emplace_back(name);
    }
    return names;
  }

  std::shared_ptr<const Node::Object> child(const std::string& name) const override {
    const std::string path = path_of(name);
    const bool exists = contents_->arrays.contains(path) ||
                        lies_below(contents_->arrays.lower_bound(path + "/"), path + "/");
    return exists ? std::make_shared<Object>(contents_, path) : nullptr;
  }

  std::vector<std::string> attribute_names() const override { return {}; }
  std::optional<Value> attribute(const std::string& /*name*/) const override { return {}; }

  ArrayPtr array(std::string origin) const override {
    const SourcePtr& file = contents_->arrays.at(path_);
    return std::make_shared<FlatArray>(file, *contents_->container, read_header(*start_of(file)),
                                       std::move(origin));
  }

 private:
  std::string path_of(const std::string& name) const {
    return path_.empty() ? name : path_ + "/" + name;
  }

  bool lies_below(std::map<std::string, SourcePtr>::const_iterator at,
                  const std::string& prefix) const {
    return at != contents_->arrays.end() && at->first.starts_with(prefix);
  }

  std::shared_ptr<const Contents> contents_;
  std::string path_;
};

Node root_of(Contents contents) {
  const auto shared = std::make_shared<const Contents>(std::move(contents));
  return {shared->container->name(), std::make_shared<Object>(shared, "")};
}

bool holds_records(const ByteSource& file) try {
  return read_header(file).type.kind == Type::Class::Compound;
} catch (const Damage&) {
  return false;  // Asking for the array tells what is wrong.
}

}  // namespace

Node open_npy(const SourcePtr& file) {
  return root_of({file, {{holds_records(*file) ? "" : "data", file}}});
}

std::optional<Node> open_npz(const SourcePtr& file) try {
  const FolderPtr folder = zip_folder(file);
  Contents contents{file};
  for (const Folder::Entry& entry : folder->list("", Folder::Depth::AllLevels)) {
    const std::string& path = entry.path;
    if (!path.ends_with(".npy") || path.size() == 4 || path.starts_with("../")) return std::nullopt;
    contents.arrays[path.substr(0, path.size() - 4)] = folder->open(entry);
  }
  if (contents.arrays.empty()) return std::nullopt;
  return root_of(std::move(contents));
} catch (const Damage&) {
  return std::nullopt;  // Unpacking it tells what is wrong.
}

ArrayPtr flat_array(const SourcePtr& file, Header header, std::string origin) {
  return std::make_shared<FlatArray>(file, *file, std::move(header), std::move(origin));
}

std::string word_in(const Node& node) {
  const ArrayPtr array = node.is_array() ? node.array() : nullptr;
  const auto* flat = dynamic_cast<const FlatArray*>(array.get());
  if (!flat || !flat->shape.empty() || flat->type.kind != Type::Class::FixedString) return {};
  std::string word(flat->type.size, '\0');
  start_of(flat->source)->read(flat->address(), std::as_writable_bytes(std::span(word)));
  // That is the padding, and three bytes of each letter in UTF-32.
  std::erase(word, '\0');
  return word;
}

}  // namespace batchmill::numpy
