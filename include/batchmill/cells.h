#pragma once

namespace batchmill {

struct CellOptions {};

}  // namespace batchmill
