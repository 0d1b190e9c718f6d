#pragma once

// This folder turns stored bytes into plain ones, and knows nothing of files.
//
// A *filter* is one step that a chunk went through when it was written: a compressor, a shuffle or
// a checksum. Filters go by the numbers that HDF5 gave them, whatever the container. `decode_chunk`
// undoes a list of them with the functions of codecs.h. Apart from those, pickle.h reads the data
// in a Python pickle without running it.

#include <string>
#include <vector>

#include "codec/codecs.h"
#include "core/read_job.h"

namespace batchmill::codec {

/// One stage of a filter pipeline.
struct Filter {
  int id = 0;
  /// The file's own name for it, if any.
  std::string stored_name;
  std::vector<unsigned> parameters;

  std::string name() const;

  /// Whether `decode_chunk` can undo it.
  bool is_native() const;
};

/// Undoes native `filters`, given in the order of writing, except those whose bit is set in
/// `skipped`. The result has `plain_bytes` bytes, and lies in `stored` or in the scratch's
/// `decoded` or `spare` buffer, or at `wanted_at` if that is given and the last filter can use it.
Input decode_chunk(std::span<const Filter> filters, unsigned skipped, Input stored,
                   int64_t plain_bytes, Scratch& scratch, std::byte* wanted_at = nullptr);

}  // namespace batchmill::codec
