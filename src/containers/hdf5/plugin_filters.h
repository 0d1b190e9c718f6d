#pragma once

namespace batchmill::hdf5 {

/// Registers our decoders for the filters that libhdf5 lacks, so that `H5Dread` can read all that
/// the direct path can: a virtual dataset over lzf chunks, for instance.
void register_plugin_filters();

}  // namespace batchmill::hdf5
