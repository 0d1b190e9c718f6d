// The names and the plain values of a fingerprint's entries are constants of the state's format,
// and its digests are of values. No text that is written for people may enter one.

#include <bit>
#include <cmath>
#include <concepts>

#include "collate/own_transform.h"
#include "core/random.h"
#include "dataset/table.h"
#include "engine/position.h"

namespace batchmill {
namespace {

class Digest {
 public:
  void add(uint64_t number) { key_ = key_of(key_, number); }
  void add(std::string_view text) { key_ = key_of_text(text, key_); }

  void add(const Array& array) {
    add(std::string_view(reinterpret_cast<const char*>(array.data.get()),
                         array.size() * item_size(array.dtype)));
  }
  void add(const Csr& csr) { add_all(csr.data, csr.indices, csr.indptr); }
  void add(const Ragged& ragged) {
    add_all(ragged.values, ragged.offsets);
    if (ragged.shapes) add(*ragged.shapes);
  }
  void add(const Strings& strings) { add_all(strings.bytes, strings.offsets); }

  // Its type counts, so that "1" is not 1.
  void add_label(const Label& label) {
    add(label.index());
    std::visit([&](const auto& value) { add_value(value); }, label);
  }

  void add(const Transform& transform) {
    add(transform.field());
    const auto* own = dynamic_cast<const OwnTransform*>(&transform);
    if (!own) return add(transform.describe());
    const Call call = own->call();
    add_all(call.kind, call.arguments.size());
    for (const auto& [name, value] : call.arguments) {
      add(name);
      std::visit([&](const auto& one) { add_value(one); }, value);
    }
  }

  std::string text() const { return digest_text(key_); }

 private:
  template <class... Arrays>
  void add_all(const Arrays&... arrays) {
    (add(arrays), ...);
  }

  void add_value(const std::string& text) { add(text); }
  void add_value(const std::vector<double>& figures) {
    add(figures.size());
    for (const double figure : figures) add_value(figure);
  }
  // Equal numbers are one value, as in Pad("x", 0) and Pad("x", 0.0).
  void add_value(double number) {
    if (std::isnan(number)) return add("nan");
    const bool is_whole = std::abs(number) < 0x1p63 && number == std::trunc(number);
    if (is_whole) return add_value(static_cast<int64_t>(number));
    add_all("real", std::bit_cast<uint64_t>(number));
  }
  template <std::integral Integer>
  void add_value(Integer number) {
    add(static_cast<uint64_t>(number));
  }

  uint64_t key_ = 0;
};

void add_data(const Dataset& dataset, Fingerprint& print) {
  Digest names;
  Digest types;
  Digest view;
  for (const Field& field : dataset.schema()) {
    names.add(field.name);
    const Layout layout = dataset.table().column(field.name)->layout();
    const bool is_categorical = field.categories && !layout.named_integers;
    types.add(key_of(field.kind, field.dtype, field.shape.size(),
                     is_categorical ? field.categories->size() + 1 : 0));
    for (const int64_t size : field.shape) types.add(size);
    if (is_categorical) {
      for (const Label& label : *field.categories) types.add_label(label);
    }
    if (field.columns && !layout.inferred_names) {
      for (const std::string& name : *field.columns) types.add(name);
    }
    if (layout.view_key != 0) view.add(layout.view_key);
  }
  constexpr int64_t kSamples = 4;
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < kSamples && dataset.size() > 0; ++i) {
    rows.push_back(share(dataset.size() - 1, i, kSamples - 1));
  }
  // Files of equal length could trade places unseen, so the first row of each is sampled too.
  constexpr int64_t kMostSegments = 64;
  const std::vector<int64_t>& ends = dataset.table().segment_ends;
  const int64_t sampled = std::min(std::ssize(ends) - 1, kMostSegments);
  for (int64_t i = 0; i < sampled; ++i) {
    const int64_t row = ends[share(std::ssize(ends) - 1, i, sampled)];
    if (row < dataset.size()) rows.push_back(row);
  }
  Digest values;
  for (const auto& field : dataset.read(rows, SparseOutput::Csr).fields) {
    std::visit([&](const auto& value) { values.add(value); }, field.second);
  }
  print["rows"] = std::to_string(dataset.size());
  print["field names"] = names.text();
  print["field types, categories or columns"] = types.text();
  print["selection of rows"] = view.text();
  print["values of the data"] = values.text();
}

std::string shuffle_text(const LoaderOptions& options) {
  if (const auto* blocks = std::get_if<BlockShuffle>(&options.shuffle)) {
    return fmt::format("BlockShuffle({}, {})", blocks->block_rows, blocks->window_rows);
  }
  const Shuffle shuffle = std::get<Shuffle>(options.shuffle);
  return shuffle == Shuffle::Off ? "False" : shuffle == Shuffle::Auto ? "True" : "exact";
}

}  // namespace

Fingerprint fingerprint_of(const Dataset& dataset, const LoaderOptions& options) {
  Fingerprint print;
  add_data(dataset, print);
  print["seed"] = std::to_string(options.seed);
  print["shuffle"] = shuffle_text(options);
  print["drop_last"] = options.drop_last ? "True" : "False";
  print["shard"] = options.shard == Shard::Even     ? "even"
                   : options.shard == Shard::Uneven ? "uneven"
                                                    : "False";
  if (!options.transforms.empty()) {
    Digest digest;
    for (const TransformPtr& transform : options.transforms) digest.add(*transform);
    print["transforms"] = digest.text();
  }
  return print;
}

}  // namespace batchmill
