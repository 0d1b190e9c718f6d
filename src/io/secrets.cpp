#include "io/secrets.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/base.h"
#include "core/host.h"
#include "core/text.h"
#include "io/url.h"

namespace batchmill {

std::string trim_spaces(std::string_view text) {
  text = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
}

std::string expand_home(std::string path) {
  if (path.starts_with("~/")) path.replace(0, 1, first_variable({"HOME"}));
  return path;
}

bool means_yes(std::string_view setting) {
  const std::string word = lower_case(trim_spaces(setting));
  return word == "1" || word == "yes" || word == "true" || word == "on";
}

std::string Token::read() const {
  std::ostringstream stored;
  if (text.empty() && !file.empty()) stored << std::ifstream(file).rdbuf();
  std::string token = trim_spaces(text + stored.str());
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    fail<ValueError>("the token in {} holds a space, a line break or a letter that is not ASCII",
                     text.empty() ? file : "the environment");
  }
  return token;
}

}  // namespace batchmill
