#pragma once

#include <functional>

#include "batchmill/open.h"
#include "dataset/table.h"

namespace batchmill {

/// Opens one file of a source that has options of its own. `shared` names fields as they are called
/// afterwards, and `open` is given options that name them as the file does.
Table open_with(const SourceOptions& own, const OpenOptions& shared, const std::string& file,
                const std::function<Table(const OpenOptions&)>& open);

}  // namespace batchmill
