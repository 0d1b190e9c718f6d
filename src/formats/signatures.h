#pragma once

#include <string_view>

/// What the first bytes of a file say of how it is packed.
namespace batchmill {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b\x08"); }
inline bool is_zip(std::string_view head) { return head.starts_with("PK\x03\x04"); }

}  // namespace batchmill
