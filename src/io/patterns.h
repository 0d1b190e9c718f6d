#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Shell patterns. `*`, `?` and `[...]` stay within one name, and `**` stands for any number of
/// folders, none included.
namespace batchmill {

inline constexpr std::string_view kAnyDepth = "**";

/// For a file's path. No wildcard matches a leading dot, and `**.h5` is short for `**/*.h5`.
bool matches_path(std::string_view pattern, std::string_view path);

/// For a group in a container, where a dot is a letter like any other and a last `**` is `*`.
bool matches_group(std::string_view pattern, std::string_view path);

/// What a pattern matches on this machine, in natural order. A folder's path ends with a slash.
/// Throws Error for a folder that cannot be listed.
std::vector<std::string> matching_paths(const std::string& pattern);

/// What a shell makes of "{000..009}" and "{a,b}". Other braces, and those in a URL's query, stay.
std::vector<std::string> expand_braces(const std::string& pattern);

}  // namespace batchmill
