#include "formats/parts.h"

#include <algorithm>

#include "core/host.h"
#include "core/text.h"
#include "formats/file_threads.h"

namespace batchmill {
namespace {

// More would only wait for libhdf5's lock, and close each other's files.
constexpr int kMostLocalOpeners = 16;

}  // namespace

void Parts::add(std::span<const Part> parts) {
  size_t next = 0;
  for (; next < parts.size() && opened_.tables.empty(); ++next) {
    check_interrupt();
    keep(parts[next], open_part(parts[next]));
  }
  std::vector<Table> tables(parts.size());
  const auto open = [&](size_t i) { tables[i] = open_part(parts[i]); };
  const bool remote = std::ranges::any_of(parts, &Part::remote);
  const bool in_parallel = std::ranges::all_of(parts, &Part::in_parallel);
  for_each_file(next, parts.size(), remote, open,
                in_parallel ? std::min(usable_threads(), kMostLocalOpeners) : 1);
  for (; next < parts.size(); ++next) keep(parts[next], std::move(tables[next]));
}

Table Parts::open_part(const Part& part) const {
  if (!settled_ || !part.shares_fields) return part.open(options_);
  Table table;
  try {
    table = part.open(*settled_);
  } catch (const KeyError& error) {
    if (options_.fields) throw;
    fail<ValueError>("{}. It has to have the fields of {}, unless fields= names fewer",
                     error.what(), opened_.names[0]);
  }
  const std::vector<std::string>& fields = settled_->fields.value();
  if (table.rows > 0 && !std::ranges::is_permutation(table.names(), fields)) {
    fail<ValueError>("{} has the fields {}, but {} has {}", part.name, join(table.names()),
                     opened_.names[0], join(fields));
  }
  return table;
}

void Parts::keep(const Part& part, Table table) {
  if (table.rows == 0) {
    skipped_.push_back(part.name);
    if (first_empty_.tables.empty() && !table.columns.empty())
      first_empty_ = {{table}, {part.name}};
    return;
  }
  if (!options_.fields && part.others && more_fields_.empty()) look_for_more_fields(part, table);
  if (opened_.tables.empty() && part.shares_fields)
    settled_.emplace(options_).fields = table.names();
  rows_ += table.rows;
  opened_.tables.push_back(std::move(table));
  opened_.names.push_back(part.name);
}

void Parts::look_for_more_fields(const Part& part, const Table& table) {
  std::vector<std::string> others = part.others(table);
  if (opened_.tables.empty()) {
    known_others_ = std::move(others);
    std::ranges::sort(known_others_);
    return;
  }
  std::erase_if(others, [&](const std::string& name) {
    return std::ranges::binary_search(known_others_, name);
  });
  if (others.empty()) return;
  more_fields_ = fmt::format(
      "left out {}, which {} has but {} lacks. The first with rows settles the fields; name those "
      "that you need with fields=",
      join(others, ", ", 5), part.name, opened_.names[0]);
}

Parts::Opened Parts::finish() {
  if (opened_.tables.empty()) return std::move(first_empty_);
  // The manual allows it, so it is no warning.
  if (!more_fields_.empty()) notice(more_fields_);
  if (!skipped_.empty()) {
    warn(fmt::format("skipped {}, as {} empty", join(skipped_, ", ", 5),
                     skipped_.size() == 1 ? "it is" : "they are"));
  }
  return std::move(opened_);
}

}  // namespace batchmill
