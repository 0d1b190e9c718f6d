#pragma once

#include <string>
#include <string_view>

#include "batchmill/byte_source.h"

namespace batchmill {

/// The SHA-256 of all of a source or a text, in hexadecimal.
std::string sha256(const ByteSource& source);
std::string sha256(std::string_view text);

/// HMAC-SHA-256, as 32 raw bytes.
std::string hmac_sha256(std::string_view key, std::string_view text);

std::string hexadecimal(std::string_view bytes);

}  // namespace batchmill
