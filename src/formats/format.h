#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "batchmill/open.h"
#include "dataset/table.h"
#include "hdf5/node.h"

namespace batchmill {

/// A file whose format is to be told.
struct Input {
  SourcePtr source;
  /// Its first bytes, up to 512.
  std::string head;
  /// Set if it is HDF5.
  std::optional<hdf5::Node> root;

  /// Throws FormatError for HDF5 that cannot be opened.
  static Input of(SourcePtr source, const OpenOptions& options);
};

/// To add a format, define one of these in a file of its own and list it in format.cpp.
struct Format {
  std::string_view name;
  bool (*matches)(const Input& input);
  /// Reads metadata only, and only that of the fields selected.
  Table (*open)(const Input& input, const OpenOptions& options);
};

/// The first format that matches; null if none does.
const Format* format_of(const Input& input);

/// Throws the FormatError for a file of no known format.
[[noreturn]] void refuse_format(const Input& input);

}  // namespace batchmill
