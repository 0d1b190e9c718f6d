#pragma once

#include <optional>
#include <string>

#include "batchmill/schema.h"

/// Labels that a user typed, against those that the data has.
namespace batchmill {

/// A dose that was typed as 0 or 0.1 also stands for the float32 that the file has for it.
inline bool stands_for(const Label& typed, const Label& stored) {
  const auto* whole = std::get_if<std::int64_t>(&typed);
  const auto* real = std::get_if<double>(&typed);
  if (const auto* number = std::get_if<double>(&stored)) {
    if (whole) return static_cast<double>(*whole) == *number;
    return real && (*real == *number || static_cast<float>(*real) == *number);
  }
  const auto* integer = std::get_if<std::int64_t>(&stored);
  return integer && real ? static_cast<double>(*integer) == *real : typed == stored;
}

/// For a message: text in quotes, and numbers without.
inline std::string shown(const std::optional<Label>& label) {
  if (!label) return "missing";
  const std::string text = label_text(*label);
  return std::holds_alternative<std::string>(*label) ? "'" + text + "'" : text;
}

}  // namespace batchmill
