#include "formats/cells/name_lists.h"
#include "fuzz_source.h"

namespace batchmill::fuzz {

bool try_input(Input input) try {
  constexpr int64_t kMostLines = 100;
  const auto columns = cells::read_name_columns(InputSource(input), kMostLines);
  require(!columns.empty() && columns.size() <= 3 && std::ssize(columns[0]) <= kMostLines);
  for (const std::vector<std::string>& column : columns)
    require(column.size() == columns[0].size());
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
