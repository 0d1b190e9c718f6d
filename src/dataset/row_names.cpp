#include "dataset/row_names.h"

#include <algorithm>

#include "core/host.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/concat_column.h"

namespace batchmill {
namespace {

constexpr int64_t kRowsAtOnce = 1 << 20;

// Tools put a sample's name before or behind a barcode, each in its own way: "s1_ACGTAC-1".
enum class Compared : std::uint8_t { WholeName, LongestWord };

std::string_view longest_word(std::string_view name) {
  std::string_view longest;
  for (size_t begin = 0, end = 0; begin < name.size(); begin = end + 1) {
    end = std::min(name.find_first_of("-_#:.| ", begin), name.size());
    if (end - begin > longest.size()) longest = name.substr(begin, end - begin);
  }
  return longest;
}

std::string_view name_at(const Rows& rows, int64_t slot, Compared part = Compared::WholeName) {
  const std::string_view name(reinterpret_cast<const char*>(rows.at(slot)),
                              std::max<int64_t>(0, rows.sizes()[slot]));
  return part == Compared::WholeName ? name : longest_word(name);
}

bool is_number(std::string_view name) {
  return name.find_first_not_of("0123456789") == std::string_view::npos;
}

// Sorted, so that two lists can be compared as sets.
std::vector<uint64_t> sorted_keys(const Column& names, Compared part) {
  std::vector<uint64_t> keys;
  for (int64_t first = 0; first < names.rows(); first += kRowsAtOnce) {
    const Rows rows = read_range(names, first, std::min(names.rows(), first + kRowsAtOnce));
    for (int64_t slot = 0; slot < rows.count; ++slot)
      keys.push_back(key_of_text(name_at(rows, slot, part)));
  }
  std::ranges::sort(keys);
  return keys;
}

// Two assays may spell a cell's name each in its own way, and numbers stand in where a writer had
// no names. A difference tells something only if the lists share a name, or all their numbers or
// words.
bool are_comparable(const Column& left, const Column& right, Compared part, bool numbers) {
  const std::vector<uint64_t> lefts = sorted_keys(left, part);
  const std::vector<uint64_t> rights = sorted_keys(right, part);
  if (numbers || part == Compared::LongestWord) return lefts == rights;
  return std::ranges::any_of(lefts,
                             [&](uint64_t key) { return std::ranges::binary_search(rights, key); });
}

// Empty if nothing shows that they are out of step.
std::string first_difference(const Column& left, const Column& right, Compared part) {
  for (int64_t first = 0; first < left.rows(); first += kRowsAtOnce) {
    const int64_t end = std::min(left.rows(), first + kRowsAtOnce);
    const Rows lefts = read_range(left, first, end);
    const Rows rights = read_range(right, first, end);
    for (int64_t slot = 0; slot < lefts.count; ++slot) {
      const std::string_view one = name_at(lefts, slot);
      const std::string_view other = name_at(rights, slot);
      if (name_at(lefts, slot, part) == name_at(rights, slot, part)) continue;
      if (!are_comparable(left, right, part, is_number(one) || is_number(other))) {
        return part == Compared::WholeName ? first_difference(left, right, Compared::LongestWord)
                                           : "";
      }
      return fmt::format("row {} is '{}' in {}, but '{}' in {}", first + slot, printable(one),
                         left.origin(), printable(other), right.origin());
    }
  }
  return "";
}

// Two views of one field, such as anchors and their neighbours, are meant to pair different cells.
bool pairs_on_purpose(const Table& left, const Table& right) {
  for (const NamedColumn& one : left.columns) {
    for (const NamedColumn& other : right.columns) {
      if (one.column->origin() == other.column->origin() &&
          one.column->field().shape == other.column->field().shape &&
          one.column->field().columns == other.column->field().columns &&
          one.column->layout().view_key != other.column->layout().view_key) {
        return true;
      }
    }
  }
  return false;
}

std::string first_difference(const Table& left, const Table& right) {
  if (pairs_on_purpose(left, right)) return "";
  try {
    const ColumnPtr one = left.row_names();
    const ColumnPtr other = right.row_names();
    return one && other ? first_difference(*one, *other, Compared::WholeName) : "";
  } catch (const FormatError&) {
    return "";  // The names were not selected, so their damage stops nothing.
  }
}

}  // namespace

ColumnPtr cell_names_of(const Table& table) {
  for (const auto& [name, column] : table.columns) {
    const Field& field = column->field();
    if (name == "obs_names" && field.kind == Kind::String && field.shape.empty()) return column;
  }
  return table.row_names ? table.row_names() : nullptr;
}

RowNames view_of_names(const Table& table, Column::Replace view) {
  if (!table.row_names) return {};
  return [open = table.row_names, view = std::move(view)] {
    const ColumnPtr names = open();
    return names ? view(names) : nullptr;
  };
}

RowNames concat_names(const std::vector<const Table*>& tables) {
  const auto all = std::make_shared<std::vector<RowNames>>();
  for (const Table* table : tables) {
    if (!all->emplace_back(table->row_names)) return {};
  }
  return [all]() -> ColumnPtr {
    std::vector<ConcatPart> parts;
    for (const RowNames& open : *all) {
      if (!parts.emplace_back(ConcatPart{open()}).column) return nullptr;
    }
    Field field{.name = parts[0].column->field().name, .kind = Kind::String};
    for (const ConcatPart& part : parts) {
      if (part.column->field().name != field.name) field.name.clear();
    }
    return concat_column(std::move(field), std::move(parts));
  };
}

RowNames zip_names(const std::vector<const Table*>& tables) {
  const Table* first = nullptr;
  for (const Table* table : tables) {
    if (!table->row_names) continue;
    const std::string difference = first ? first_difference(*first, *table) : "";
    if (!first) first = table;
    if (difference.empty()) continue;
    warn(fmt::format(
        "zip pairs rows by position, but the names of the cells differ: {}. Align them first: "
        "take() from each the rows of the shared obs_names in one order, as "
        "ds.obs.index.get_indexer(shared_names) gives them",
        difference));
    break;
  }
  return first ? first->row_names : RowNames{};
}

}  // namespace batchmill
