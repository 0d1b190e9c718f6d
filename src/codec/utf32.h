#pragma once

#include <string>
#include <string_view>

#include "codec/codecs.h"

/// NumPy's strings of a fixed number of characters, in this machine's byte order unless `swapped`.
namespace batchmill::codec {

/// Sets `text` to the string in UTF-8, without the nulls that pad it.
void decode_utf32(Input in, bool swapped, std::string& text);

/// Writes UTF-8 `text` to the start of `out`.
void encode_utf32(std::string_view text, bool swapped, Output out);

}  // namespace batchmill::codec
