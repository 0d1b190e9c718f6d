#pragma once

#include "chunked/type.h"
#include "containers/hdf5/heap_records.h"

namespace batchmill::hdf5 {

/// One file's global heap.
struct Heap {
  SourcePtr source;
  HeapFormat format;
};

/// How one column's values get from heap objects into Rows.
struct HeapValues {
  enum class Form : std::uint8_t {
    Sequence,
    String,
    /// Each string is put four bytes on, which leaves room for its size.
    FramedStrings,
  };

  Heap heap;
  Form form = Form::Sequence;
  /// The bytes that a length counts, and where in them the column's numbers lie.
  int64_t element_bytes = 1;
  Leaf item;
  HeapRecords records;
};

/// Adds the tasks that copy the values of these rows. Within a job, each heap collection is read
/// once for all the columns that have values in it.
void request_heap_values(const HeapValues& values, std::span<const Run> runs, const Target& target,
                         ReadJob& job);

}  // namespace batchmill::hdf5
