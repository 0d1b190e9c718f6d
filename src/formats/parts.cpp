#include "formats/parts.h"

#include <algorithm>

#include "core/host.h"
#include "core/text.h"

namespace batchmill {

void Parts::add(const std::string& name, const std::function<Table(const OpenOptions&)>& open,
                bool shares_fields) {
  check_interrupt();
  Table table;
  try {
    table = open(options_);
  } catch (const KeyError& error) {
    if (opened_.names.empty() || !shares_fields) throw;
    const std::string message =
        fmt::format("{}. It has to have the fields of {}{}", error.what(), opened_.names[0],
                    fields_are_inferred_ ? ", unless fields= names fewer" : "");
    if (fields_are_inferred_) throw ValueError(message);
    throw KeyError(message);
  }
  if (table.rows == 0) {
    skipped_.push_back(name);
    if (first_empty_.tables.empty() && !table.columns.empty()) first_empty_ = {{table}, {name}};
    return;
  }
  if (shares_fields && opened_.tables.empty()) {
    fields_are_inferred_ = !options_.fields;
    options_.fields = table.names();
  } else if (shares_fields && options_.fields &&
             !std::ranges::is_permutation(table.names(), *options_.fields)) {
    fail<ValueError>("{} has the fields {}, but {} has {}", name, join(table.names()),
                     opened_.names[0], join(*options_.fields));
  }
  rows_ += table.rows;
  opened_.tables.push_back(std::move(table));
  opened_.names.push_back(name);
}

Parts::Opened Parts::finish() {
  if (opened_.tables.empty()) return std::move(first_empty_);
  if (!skipped_.empty()) {
    warn(fmt::format("skipped {}, as {} empty", join(skipped_, ", ", 5),
                     skipped_.size() == 1 ? "it is" : "they are"));
  }
  return std::move(opened_);
}

}  // namespace batchmill
