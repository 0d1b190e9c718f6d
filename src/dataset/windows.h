#pragma once

#include <string>
#include <utility>
#include <vector>

#include "dataset/table.h"

namespace batchmill {

/// What `Dataset::windows` gives.
Table window_rows(const Table& table,
                  const std::vector<std::pair<std::string, std::vector<int64_t>>>& offsets);

}  // namespace batchmill
