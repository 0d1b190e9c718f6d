#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/arrow.h"

namespace batchmill::arrow {

struct ImportOptions {
  std::optional<std::vector<std::string>> fields;
  /// The rows of the stream that make up the dataset. Unset takes all.
  std::optional<std::vector<std::int64_t>> rows;
  /// By field, for `with_class_names`. A null in such a field is -1.
  std::map<std::string, std::vector<std::string>> class_names;
  /// Binary fields that are bytes even if all their values could be text.
  std::vector<std::string> binary;
};

/// `from_arrow`, with what a stream cannot say of itself.
Dataset import_stream(ArrowArrayStream* stream, const ImportOptions& options);

/// For each record batch with rows, whether its values cost it a field that its type allows.
/// Releases the stream.
std::vector<bool> irregular_batches(ArrowArrayStream* stream, const ImportOptions& options);

}  // namespace batchmill::arrow
