#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/mapped.h"
#include "core/text.h"

namespace batchmill::cli {

using Json = nlohmann::ordered_json;

/// A flag with a value that no file would suit.
class UsageError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// One argument of a command. A name with no leading dash is positional.
struct Argument {
  std::string name;
  std::string help;
  std::variant<bool*, std::int64_t*, std::optional<std::int64_t>*, std::string*,
               std::vector<std::string>*>
      value;
  bool required = false;
  /// Whether a list's items may be given as one word, with commas between them.
  bool commas = false;
};

/// A subcommand. Only main.cpp sees the argument parser, which is slow to compile.
class Command {
 public:
  virtual ~Command() = default;

  /// Its arguments, which point into it. `--json` is added to them.
  virtual std::vector<Argument> arguments() = 0;

  /// Prints its result, and returns the exit status. `main` reports what it throws.
  virtual int run(bool as_json) = 0;
};

/// A file adds a subcommand by defining one of these. A space in `name` nests it: "catalog list".
struct Registration {
  Registration(std::string name, std::string help, std::unique_ptr<Command> command);
};

/// What `word` means for an option. Throws UsageError, which lists the words.
template <class T>
T choice(std::string_view option, const std::string& word, const std::map<std::string, T>& words) {
  if (words.contains(word)) return words.at(word);
  const auto known = mapped(words, [](const auto& entry) { return entry.first; });
  fail<UsageError>("expected one of {} for {}, found '{}'", join(known), option, word);
}

/// Both throw UsageError, which names the option.
std::int64_t at_least(std::string_view option, std::int64_t value, std::int64_t least);
std::int64_t byte_size(std::string_view option, const std::string& text);

/// JSON's null stands for no number, and for an empty text.
inline Json or_null(const std::optional<std::int64_t>& number) {
  return number ? Json(*number) : Json();
}
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// Both escape what could drive a terminal, so they are safe for names from a file.
void print_json(const Json& json);
void print_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace batchmill::cli
