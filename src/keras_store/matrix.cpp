#include "batchmill/matrix.h"

#include <filesystem>
#include <map>

#include "containers/hdf5/object.h"
#include "core/sync.h"
#include "core/text.h"
#include "formats/tables/walk.h"
#include "io/sources.h"
#include "keras_store/array_reader.h"

namespace batchmill {

// Matrices of one file share its parsed metadata.
struct SharedFile {
  SourcePtr source;
  Node root;

  bool is_current() const {
    try {
      source->check_unchanged();
      return true;
    } catch (const FormatError&) {
      return false;
    }
  }
};

namespace {

std::shared_ptr<const SharedFile> share_file(const std::string& path) {
  static auto* const mutex = new Mutex;
  static auto* const files = new std::map<std::string, std::weak_ptr<const SharedFile>>;

  // Opening first reports a missing file even if an older view still has it.
  const SourcePtr source = open_source(path);
  std::error_code error;
  std::string key = std::filesystem::canonical(path, error);
  if (error) key = path;

  // Both checking and opening may wait for a server, so the lock covers only the map.
  std::unique_lock lock(*mutex);
  std::erase_if(*files, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const SharedFile> file = (*files)[key].lock();
  lock.unlock();
  if (file && file->is_current()) return file;
  file = std::make_shared<SharedFile>(SharedFile{source, hdf5::open_root(source, false)});
  lock.lock();
  (*files)[key] = file;
  return file;
}

Node find_dataset(const Node& root, const std::string& name) {
  const std::optional<Node> node = root.find(name);
  if (node && node->is_array()) return *node;
  std::vector<std::string> paths;
  walk_arrays(
      node.value_or(root), [&](const Node& array) { paths.push_back(array.path()); },
      [](const std::string&, const FormatError&) {});
  fail<KeyError>("{}: {}", root.origin(), unknown_name("dataset", name, paths));
}

std::vector<AxisRange> checked_ranges(const StoredArray& array,
                                      const std::vector<Matrix::Range>& inner) {
  const Shape& shape = array.shape;
  std::vector<AxisRange> ranges{{0, shape[0]}};
  for (const auto& [start, count, step] : inner) {
    const size_t axis = ranges.size();
    const int64_t size = axis < shape.size() ? shape[axis] : -1;
    if (size < 0 || start < 0 || count < 0 || step < 1 ||
        (count > 0 && (start >= size || count - 1 > (size - 1 - start) / step))) {
      fail<IndexError>("{}: {} indices from {} in steps of {} are not within axis {} of {}",
                       array.origin, count, start, step, axis, shape_text(shape));
    }
    ranges.push_back({count > 0 ? start : 0, count, count > 1 ? step : 1});
  }
  return ranges;
}

}  // namespace

struct Matrix::State {
  std::shared_ptr<const SharedFile> file;
  ArrayReader reader;
};

Matrix::Matrix(const std::string& path, const std::string& dataset, int64_t start,
               std::optional<int64_t> end)
    : start_(start) {
  const auto file = share_file(path);
  const Node node = find_dataset(file->root, dataset);
  state_ = std::make_shared<State>(State{file, ArrayReader(node)});
  shape_ = state_->reader.array().shape;
  const int64_t last = end.value_or(shape_[0]);
  if (start < 0 || start > last || last > shape_[0]) {
    fail<ValueError>("{}: expected 0 <= start <= end <= {}, its number of rows; found {} and {}",
                     node.origin(), shape_[0], start, last);
  }
  shape_[0] = last - start;
}

bool Matrix::is_numeric() const { return state_->reader.array().type.kind == Type::Class::Number; }

StoredValue Matrix::read(std::span<const int64_t> rows, const std::vector<Range>& inner) const {
  std::vector<int64_t> stored(rows.begin(), rows.end());
  normalize_rows(stored, size());
  for (int64_t& row : stored) row += start_;
  if (inner.empty()) return state_->reader.read(stored);
  const StoredArray& array = state_->reader.array();
  if (!is_numeric()) {
    fail<TypeError>("{}: only numbers can be read in part, not {}", array.origin, array.type.text);
  }
  return ArrayReader(state_->reader.node(), checked_ranges(array, inner)).read(stored);
}

Dataset Matrix::dataset() const { return state_->reader.leaves().slice(start_, start_ + size()); }

}  // namespace batchmill
