#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base.h"

namespace batchmill {

/// "(3, 32, 32)", with "?" for a ragged axis.
std::string shape_text(std::span<const int64_t> shape);

/// "1.5 MiB".
std::string bytes_text(int64_t bytes);

/// "1,234,567".
std::string count_text(int64_t count);

/// The items with `separator` between them, and "and 7 more" in place of those past `most`.
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ",
                 size_t most = 20);

/// The message for a `what` (a "field", say) that is not among `choices`, with the nearest one.
std::string unknown_name(std::string_view what, std::string_view name,
                         const std::vector<std::string>& choices);

/// For ASCII letters, whatever the locale.
std::string lower_case(std::string text);

/// What `errno` says, in words.
std::string last_error();

/// Orders runs of digits by their value, so that "part_2" comes before "part_10".
bool natural_less(std::string_view a, std::string_view b);

/// Whether `path` is `group` or lies below it.
bool is_within(std::string_view path, std::string_view group);

/// `path` without its leading and trailing slashes.
std::string_view trim_slashes(std::string_view path);

/// Escapes control characters and invalid UTF-8, so that text from a file cannot drive a terminal.
std::string printable(std::string_view text);

/// The same for a message, which keeps its line breaks.
std::string printable_lines(std::string_view text);

/// `text` in at most `most` bytes. It loses its middle, since a message starts with the file and
/// ends with the cause or the remedy. The default leaves room for a prefix within 1,000.
std::string abridged(std::string_view text, size_t most = 960);

/// An error or a warning as it is shown: printable, and abridged.
std::string message_text(std::string_view message);

}  // namespace batchmill
