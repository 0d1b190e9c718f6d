#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base.h"

/// The files of CIFAR-10 and CIFAR-100. Each function throws Damage on bad input.
namespace batchmill {

inline constexpr int64_t kCifarImageBytes = 3 * 32 * 32;

struct CifarBatch {
  /// uint8, with `kCifarImageBytes` a row.
  Array images;
  /// For each kind of label, one a row.
  std::vector<std::vector<int64_t>> labels;
};

/// The python edition: a pickled dict that has "data", and labels under each of `label_keys`.
CifarBatch parse_cifar_pickle(std::span<const std::byte> bytes,
                              std::span<const std::string_view> label_keys);

/// The binary edition: records of `label_bytes` labels and an image.
CifarBatch parse_cifar_records(std::span<const std::byte> bytes, int64_t label_bytes);

/// The class names under `key` in the python edition's meta file.
std::vector<std::string> parse_cifar_meta(std::span<const std::byte> bytes, std::string_view key);

/// The class names of the binary edition, one a line.
std::vector<std::string> parse_cifar_names(std::span<const std::byte> bytes);

}  // namespace batchmill
