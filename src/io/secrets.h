#pragma once

#include <string>
#include <string_view>

/// Reading credentials, and the settings around them, from variables and files.
namespace batchmill {

std::string trim_spaces(std::string_view text);

/// `path` with a leading "~/" spelt out.
std::string expand_home(std::string path);

/// Whether a setting is "1", "yes", "true" or "on", in any case.
bool means_yes(std::string_view setting);

/// A bearer token. One in a file is read for each request, as another program may renew it.
struct Token {
  std::string text;
  /// It counts only if `text` is empty.
  std::string file;

  /// Empty if there is none. Throws ValueError if it could not stand in a header.
  std::string read() const;
};

}  // namespace batchmill
