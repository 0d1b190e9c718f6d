#pragma once

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {

/// A deflated file of a `zip_folder`, inflated anew for each read and never held whole. The first
/// read past byte `first` passes over it all, verifies its checksum, and keeps a way back to every
/// `step` bytes from there, at 40 KiB each. Reads that start at those are the cheap ones.
SourcePtr inflating_source(SourcePtr member, int64_t first, int64_t step);

}  // namespace batchmill
