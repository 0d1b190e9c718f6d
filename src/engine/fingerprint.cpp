#include "core/random.h"
#include "core/text.h"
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

  std::string text() const { return digest_text(key_); }

 private:
  template <class... Arrays>
  void add_all(const Arrays&... arrays) {
    (add(arrays), ...);
  }

  uint64_t key_ = 0;
};

void add_data(const Dataset& dataset, Fingerprint& print) {
  Digest names;
  Digest types;
  Digest view;
  for (const Field& field : dataset.schema()) {
    names.add(field.name);
    types.add(kind_name(field.kind));
    types.add(dtype_name(field.dtype));
    for (const int64_t size : field.shape) types.add(size);
    const Layout layout = dataset.table().column(field.name)->layout();
    if (field.categories && !layout.named_integers) {
      for (const Label& label : *field.categories) types.add(label_text(label));
    }
    if (field.columns) {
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
    for (const TransformPtr& transform : options.transforms) digest.add(transform->describe());
    print["transforms"] = digest.text();
  }
  return print;
}

}  // namespace batchmill
