#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "batchmill/open.h"
#include "containers/node.h"
#include "dataset/table.h"

namespace batchmill {

/// A file whose format is to be told.
struct Input {
  SourcePtr source;
  /// Its first bytes, up to 512.
  std::string head;
  /// Set if it is HDF5.
  std::optional<Node> root;

  /// Throws FormatError for HDF5 that cannot be opened.
  static Input of(SourcePtr source, const OpenOptions& options);
};

/// Which of the options of `open` a format takes. Files of `Cells` may differ in their fields.
enum class Family : std::uint8_t { Tables, Cells, Archives, Other };

/// To add a format, define one of these in a file of its own and list it in format.cpp.
struct Format {
  std::string_view name;
  Family family;
  bool (*matches)(const Input& input);
  /// Of HDF5 it reads only the selected fields' metadata, names and categories. An archive is
  /// decoded whole.
  Table (*open)(const Input& input, const OpenOptions& options);
};

/// The first format that matches; null if none does.
const Format* format_of(const Input& input);

/// Throws the FormatError for a file of no known format.
[[noreturn]] void refuse_format(const Input& input);

}  // namespace batchmill
