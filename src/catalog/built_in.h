#pragma once

#include <vector>

#include "batchmill/catalog.h"

namespace batchmill::catalog {

struct Entry {
  Info info;
  Reader reader;
};

std::vector<Entry> built_in_datasets();

}  // namespace batchmill::catalog
