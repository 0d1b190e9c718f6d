#include "formats/deferred/table_summary.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cache/facts.h"
#include "core/dtype.h"
#include "core/random.h"
#include "dataset/transposed_column.h"
#include "formats/cells/names.h"

namespace batchmill::deferred {
namespace {

uint64_t digest_of(const std::vector<std::string>& names) {
  uint64_t digest = 0;
  for (const std::string& name : names) digest = key_of_text(name, digest);
  return digest;
}

Identity names_key(uint64_t digest) { return Identity::of("names 1", digest); }

// Raise the number with any change to the transcript, or to the table that a file gives.
Identity summary_key(const Identity& key) { return Identity::of("summary 1", key); }

bool can_stand_in(const Column& column, const Layout& layout) {
  return column.field().kind != Kind::Ragged && !layout.implausible &&
         layout.transposed == is_transposed(column);
}

}  // namespace

// Writes values to bytes or reads them back, so that one list of members serves both ways. Structs
// are unpacked by bindings, so that a member cannot be added to one and be forgotten here.
class SummaryStore::Transcript {
 public:
  explicit Transcript(SummaryStore& store) : store_(store) {}
  Transcript(SummaryStore& store, std::vector<std::byte> bytes)
      : store_(store), bytes_(std::move(bytes)), reads_(true) {}

  const std::vector<std::byte>& bytes() const { return bytes_; }

  /// Reading throws Damage.
  template <class... Values>
  void pass(Values&... values) {
    (item(values), ...);
  }

 private:
  static void require(bool condition) {
    if (!condition) fail<Damage>("it is not a summary");
  }

  void raw(void* data, size_t size) {
    if (size == 0) return;
    if (!reads_) bytes_.resize(at_ + size);
    require(size <= bytes_.size() - at_);
    reads_ ? std::memcpy(data, &bytes_[at_], size) : std::memcpy(&bytes_[at_], data, size);
    at_ += size;
  }

  template <class Small>
  void up_to(Small& value, Small last) {
    auto byte = static_cast<std::uint8_t>(value);
    raw(&byte, 1);
    require(byte <= static_cast<std::uint8_t>(last));
    value = static_cast<Small>(byte);
  }

  template <class List>
  void size_of(List& list) {
    uint64_t size = list.size();
    item(size);
    require(!reads_ || size <= bytes_.size() - at_);
    list.resize(size);
  }

  void item(bool& flag) { up_to(flag, true); }
  void item(Kind& kind) { up_to(kind, Kind::String); }
  void item(DType& dtype) { up_to(dtype, DType::Complex128); }
  void item(int64_t& number) { raw(&number, sizeof number); }
  void item(uint64_t& number) { raw(&number, sizeof number); }
  void item(double& number) { raw(&number, sizeof number); }
  void item(std::pair<std::string, int64_t>& pair) { pass(pair.first, pair.second); }

  void item(std::string& text) {
    size_of(text);
    raw(text.data(), text.size());
  }

  template <class Value>
  void item(std::vector<Value>& values) {
    size_of(values);
    for (Value& value : values) item(value);
  }

  void item(Label& label) {
    static const std::array<Label, std::variant_size_v<Label>> kinds{std::string(), int64_t{0}, 0.0,
                                                                     false};
    size_t kind = label.index();
    up_to(kind, kinds.size() - 1);
    if (reads_) label = kinds[kind];
    std::visit([&](auto& value) { item(value); }, label);
  }

  // Whether a pointer is set.
  bool has(bool is_set) {
    item(is_set);
    return is_set;
  }

  void item(std::shared_ptr<const std::vector<Label>>& shared) {
    if (!has(shared != nullptr)) return;
    std::vector<Label> labels = reads_ ? std::vector<Label>() : *shared;
    item(labels);
    shared = std::make_shared<const std::vector<Label>>(std::move(labels));
  }

  void item(Names& names) {
    if (!has(names != nullptr)) return;
    uint64_t digest = reads_ ? 0 : store_.store_names(names);
    item(digest);
    if (reads_) names = store_.load_names(digest);
  }

  void item(Identity& identity) {
    if (!has(identity.known())) return;
    uint64_t selection = identity.selection();
    uint64_t version = identity.version();
    bool ignores_entries = identity.ignores_entries();
    pass(selection, version, ignores_entries);
    identity = Identity::restored(selection, version, ignores_entries);
  }

  void item(Field& field) {
    auto& [name, kind, dtype, shape, categories, ordered, columns, enum_values, fixed_length,
           binary] = field;
    pass(name, kind, dtype, shape, categories, ordered, columns, enum_values, fixed_length, binary);
    require(kind != Kind::Ragged && (kind != Kind::Sparse || shape.size() == 1));
    require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }));
    require(!columns || std::ssize(*columns) == product(shape));
  }

  void item(Layout& layout) {
    auto& [chunk_rows, straddles, scratch_bytes, staging_bytes, in_memory, remote, transposed,
           implausible, named_integers, view_key, notes, inferred_names, foreign, other_features] =
        layout;
    auto& [of_other_features, outside_view] = foreign;
    pass(chunk_rows, straddles, scratch_bytes, staging_bytes, in_memory, remote, transposed,
         implausible, named_integers, view_key, notes, inferred_names, of_other_features,
         outside_view, other_features);
    require(chunk_rows >= 1 && scratch_bytes >= 0 && staging_bytes >= 0);
  }

  void item(ColumnSummary& column) {
    auto& [name, field, origin, layout, identity] = column;
    pass(name, field, origin, layout, identity);
  }

  void item(TableSummary& table) {
    auto& [format, rows, columns, left_out] = table;
    pass(format, rows, columns, left_out);
    require(rows > 0 && !columns.empty());
  }

  SummaryStore& store_;
  std::vector<std::byte> bytes_;
  size_t at_ = 0;
  bool reads_ = false;
};

std::optional<TableSummary> summarize(const Table& table, std::string format) try {
  const auto& [columns, rows, segment_ends, row_names, left_out, genes, source_rows, scattered] =
      table;
  if (rows == 0 || segment_ends.size() != 1) return std::nullopt;
  TableSummary summary{std::move(format), rows, {}, left_out};
  for (const auto& [name, column] : columns) {
    Layout layout = column->layout();
    if (!can_stand_in(*column, layout)) return std::nullopt;
    summary.columns.push_back(
        {name, column->field(), column->origin(), std::move(layout), column->identity()});
  }
  return summary;
} catch (const FormatError&) {
  return std::nullopt;  // The damage is reported when that field is used.
}

std::optional<TableSummary> SummaryStore::load(const Identity& key) try {
  auto bytes = cache::load_fact(folder_, summary_key(key));
  if (!bytes) return std::nullopt;
  TableSummary summary;
  Transcript(*this, *std::move(bytes)).pass(summary);
  return summary;
} catch (const Damage&) {
  return std::nullopt;
}

std::optional<std::string> SummaryStore::load_format(const Identity& key) try {
  auto bytes = cache::load_fact(folder_, summary_key(key));
  if (!bytes) return std::nullopt;
  std::string format;
  Transcript(*this, *std::move(bytes)).pass(format);
  return format;
} catch (const Damage&) {
  return std::nullopt;
}

void SummaryStore::store(const Identity& key, TableSummary summary) {
  if (!key.known() || folder_->failures() > 0) return;
  Transcript transcript(*this);
  transcript.pass(summary);
  cache::store_fact(folder_, summary_key(key), kFactLabel, transcript.bytes());
}

Names SummaryStore::load_names(uint64_t digest) {
  const std::lock_guard lock(mutex_);
  if (const auto known = names_.find(digest); known != names_.end()) return known->second;
  std::vector<std::string> names;
  Transcript(*this, cache::load_fact(folder_, names_key(digest)).value_or(std::vector<std::byte>()))
      .pass(names);
  if (digest_of(names) != digest) fail<Damage>("it holds other names");
  return names_[digest] = cells::shared_names(std::move(names));
}

uint64_t SummaryStore::store_names(const Names& names) {
  const std::lock_guard lock(mutex_);
  if (const auto known = digests_.find(names); known != digests_.end()) return known->second;
  std::vector<std::string> copy = *names;
  Transcript transcript(*this);
  transcript.pass(copy);
  const uint64_t digest = digests_[names] = digest_of(copy);
  cache::store_fact(folder_, names_key(digest), kFactLabel, transcript.bytes());
  return digest;
}

}  // namespace batchmill::deferred
