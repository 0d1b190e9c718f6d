#pragma once

// This folder turns stored bytes into plain ones, and knows nothing of files.
//
// A *filter* is one step that a chunk went through when it was written: a compressor, a shuffle or
// a checksum. It has the number that HDF5 gave it, or a function that undoes it. `decode_chunk`
// undoes a list of them with the functions of codecs.h. Apart from those, pickle.h reads the data
// in a Python pickle without running it, images/image.h decodes images, and row_record.h is the
// form in which decoded rows wait.

#include <functional>
#include <string>
#include <vector>

#include "codec/codecs.h"
#include "core/read_job.h"

namespace batchmill::codec {

/// HDF5's numbers for filters. It has none for CRC-32C.
inline constexpr int kShuffle = 2;
inline constexpr int kFletcher32 = 3;
inline constexpr int kBitshuffle = 32008;
inline constexpr int kBlosc2 = 32026;
inline constexpr int kCrc32c = -1;

/// One stage between a chunk's elements and its stored bytes.
struct Filter {
  /// HDF5's number for it, or 0 for one that has a `decode`.
  int id = 0;
  /// The file's own name for it, if any.
  std::string stored_name;
  std::vector<unsigned> parameters;
  /// Undoes it, and returns the number of bytes written.
  std::function<int64_t(Input, Output)> decode;
  /// For a `decode` that does not decompress: the bytes of an item before and after it is stored.
  int64_t plain_item = 0;
  int64_t stored_item = 0;

  std::string name() const;

  /// Whether `decode_chunk` can undo it.
  bool is_native() const;
};

/// The most that a chunk of `bytes` can come to after these filters.
int64_t size_bound(std::span<const Filter> filters, int64_t bytes);

/// Undoes native `filters`, given in the order of writing, except those whose bit is set in
/// `skipped`. The result has `plain_bytes` bytes, and lies in `stored` or in the scratch's
/// `decoded` or `spare` buffer, or at `wanted_at` if that is given and the last filter can use it.
Input decode_chunk(std::span<const Filter> filters, unsigned skipped, Input stored,
                   int64_t plain_bytes, Scratch& scratch, std::byte* wanted_at = nullptr);

/// The same for data whose size is not known, but for the limit `most_bytes`.
Input decode_unsized(std::span<const Filter> filters, Input stored, int64_t most_bytes,
                     Scratch& scratch);

}  // namespace batchmill::codec
