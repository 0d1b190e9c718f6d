#pragma once

// Datasets to and from Arrow, through its C interface and with no Arrow library.
//
// Outwards, exporter.h reads batches in order and encoder.h makes each a *Tree*, an Arrow array
// with its type, which shares the batch's buffers where the layouts agree. Inwards, importer.cpp
// takes a stream of record batches, and decoder.h makes a column of each *leaf*, a field that is no
// struct. It reads through a *stretch* (stretch.h): consecutive values of an imported array.

#include <string>
#include <vector>

#include "arrow/abi.h"
#include "core/base.h"

namespace batchmill::arrow {

/// An Arrow array with its type.
struct Tree {
  std::string format;
  int64_t length = 0;
  /// In Arrow's order. The first is the validity bitmap, which is null if nothing is missing.
  std::vector<Buffer> buffers{nullptr};
  std::vector<Tree> children;
  std::string name;
  int64_t null_count = 0;
  /// One tree if this one holds the codes of a dictionary, and else none.
  std::vector<Tree> dictionary;
  bool ordered = false;
};

void export_type(const Tree& tree, ArrowSchema* out);

/// `out` shares the tree's buffers.
void export_data(const Tree& tree, ArrowArray* out);

}  // namespace batchmill::arrow
