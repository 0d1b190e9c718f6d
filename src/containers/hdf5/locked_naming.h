#pragma once

#include "containers/hdf5/misses.h"

namespace batchmill::hdf5 {

/// `naming` inside `locked`, so `work` may run more than once.
template <class Where, class Work>
auto locked_naming(const Where& where, const Work& work) {
  return locked([&] { return naming(where, work); });
}

}  // namespace batchmill::hdf5
