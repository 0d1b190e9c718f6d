#include "dataset/categories.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "core/mapped.h"
#include "core/text.h"
#include "dataset/composite_columns.h"
#include "dataset/memory_columns.h"

namespace batchmill {
namespace {

// Equal for labels that are one category: one file's 1 is another's 1.0 or true.
using Key = std::variant<std::string_view, int64_t, double>;

Key key_for(const Label& label) {
  if (const auto* text = std::get_if<std::string>(&label)) return std::string_view(*text);
  if (const auto* flag = std::get_if<bool>(&label)) return int64_t{*flag ? 1 : 0};
  const auto* real = std::get_if<double>(&label);
  if (!real) return std::get<int64_t>(label);
  const bool whole = std::abs(*real) < 0x1p53 && *real == std::trunc(*real);
  return whole ? Key(static_cast<int64_t>(*real)) : Key(*real);
}

// Numbers labels in the order first met. Its table is flat, since with a million labels the nodes
// of a standard map miss the cache several times a lookup.
class Numbering {
 public:
  std::int32_t code_of(const Label& label) {
    if (2 * labels_.size() >= slots_.size()) grow();
    const Key key = key_for(label);
    // Integers hash to themselves, so the bits are spread.
    const auto hash = static_cast<std::uint32_t>(std::hash<Key>{}(key) * 0x9e3779b97f4a7c15 >> 32);
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.code < 0) {
        slot = {hash, static_cast<std::int32_t>(labels_.size())};
        labels_.push_back(label);
        return slot.code;
      }
      if (slot.hash == hash && key_for(labels_[slot.code]) == key) return slot.code;
    }
  }

  std::vector<Label> take_labels() { return std::move(labels_); }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t code = -1;
  };

  void grow() {
    std::vector<Slot> larger(std::max<size_t>(64, 2 * slots_.size()));
    for (const Slot& slot : slots_) {
      if (slot.code < 0) continue;
      size_t at = slot.hash;
      while (larger[at & (larger.size() - 1)].code >= 0) ++at;
      larger[at & (larger.size() - 1)] = slot;
    }
    slots_ = std::move(larger);
  }

  std::vector<Label> labels_;
  std::vector<Slot> slots_;
};

// The float32 nearest to a label that needs a float64.
std::optional<double> rounded(const Label& label) {
  const auto* real = std::get_if<double>(&label);
  if (!real || std::isnan(*real) || std::abs(*real) > FLT_MAX) return std::nullopt;
  const double narrow = static_cast<float>(*real);
  return narrow == *real ? std::nullopt : std::optional(narrow);
}

// From each float32 that stands for one label of the parts, such as 0.1, to that label. A short
// number such as 0.5 stands only for itself.
std::map<double, Label> widenings(const std::vector<const std::vector<Label>*>& parts) {
  std::map<double, Label> wide;
  std::vector<double> ambiguous;
  for (const std::vector<Label>* labels : parts) {
    for (const Label& label : *labels) {
      const std::optional<double> narrow = rounded(label);
      if (!narrow) continue;
      const bool is_short =
          fmt::format("{}", static_cast<float>(*narrow)) == fmt::format("{}", *narrow);
      if (is_short || wide.try_emplace(*narrow, label).first->second != label) {
        ambiguous.push_back(*narrow);
      }
    }
  }
  for (const double narrow : ambiguous) wide.erase(narrow);
  return wide;
}

IndexMap map_of(const std::vector<Label>& labels, const std::map<double, Label>& wide,
                Numbering& numbering) {
  // A part that has both numbers tells them apart.
  std::set<double> both;
  for (const Label& label : labels) {
    if (const std::optional<double> narrow = rounded(label)) both.insert(*narrow);
  }
  std::vector<std::int32_t> map;
  map.reserve(labels.size());
  for (const Label& label : labels) {
    const auto* real = std::get_if<double>(&label);
    const auto exact =
        real && !std::isnan(*real) && !both.contains(*real) ? wide.find(*real) : wide.end();
    map.push_back(numbering.code_of(exact == wide.end() ? label : exact->second));
  }
  return std::make_shared<const std::vector<std::int32_t>>(std::move(map));
}

}  // namespace

ColumnPtr coded_column(Coded coded, const std::string& origin) {
  return categorical_column(memory_column(Array::copy_of(coded.codes), origin),
                            std::move(coded.labels));
}

void unify_categories(Field& field, std::vector<ConcatPart>& parts) {
  const std::map<double, Label> wide = widenings(
      mapped(parts, [](const ConcatPart& part) { return part.column->field().categories.get(); }));
  Numbering numbering;
  const ConcatPart* first = nullptr;
  for (ConcatPart& part : parts) {
    const Field& own = part.column->field();
    if (own.categories->empty()) continue;
    const std::vector<Label>& firsts = *(first ? first->column->field() : own).categories;
    // "1" and 1 would become two classes that look alike.
    if (is_text(own.categories->front()) != is_text(firsts.front())) {
      fail<ValueError>("{}: its categories are {}, but an earlier file's are {}",
                       part.column->origin(), is_text(firsts.front()) ? "numbers" : "text",
                       is_text(firsts.front()) ? "text" : "numbers");
    }
    // The parts of one atlas each have the whole list.
    const bool repeats = first && *own.categories == firsts;
    part.map = repeats ? first->map : map_of(*own.categories, wide, numbering);
    field.ordered = own.ordered && (!first || (field.ordered && *part.map == *first->map));
    if (!first) first = &part;
  }
  field.categories = std::make_shared<const std::vector<Label>>(numbering.take_labels());
}

std::vector<std::int32_t> places_among(const std::vector<Label>& labels,
                                       const std::vector<Label>& known, std::string_view origin,
                                       std::string_view known_origin) {
  if (!labels.empty() && !known.empty() && is_text(labels[0]) != is_text(known[0])) {
    const auto sample = [](const Label& label) {
      return fmt::format("{} such as {}", is_text(label) ? "text" : "numbers",
                         printable(label_text(label)));
    };
    fail<ValueError>("{} holds {}, but {} has {}", origin, sample(labels[0]), known_origin,
                     sample(known[0]));
  }
  const std::map<double, Label> wide = widenings({&known, &labels});
  Numbering numbering;
  const IndexMap known_codes = map_of(known, wide, numbering);
  std::vector<std::int32_t> place_of(known.size() + labels.size(), -1);
  for (size_t i = known.size(); i-- > 0;)
    place_of[(*known_codes)[i]] = static_cast<std::int32_t>(i);
  return mapped(*map_of(labels, wide, numbering),
                [&](std::int32_t code) { return place_of[code]; });
}

std::string unplaced_text(const std::vector<int64_t>& codes, const std::vector<Label>& labels,
                          const std::vector<std::int32_t>& places) {
  std::vector<bool> met(labels.size());
  std::vector<std::string> names;
  int64_t rows = 0;
  for (const int64_t code : codes) {
    if (code < 0 || places[code] >= 0) continue;
    ++rows;
    if (!met[code]) names.push_back(fmt::format("'{}'", printable(label_text(labels[code]))));
    met[code] = true;
  }
  if (rows == 0) return "";
  return fmt::format("{} of its labels, in {} {}: {}", count_text(std::ssize(names)),
                     count_text(rows), rows == 1 ? "row" : "rows", join(names, ", ", 5));
}

}  // namespace batchmill
