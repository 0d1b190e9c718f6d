#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "batchmill/open.h"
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

/// The arguments that say what to open: a flag for each option of `open`.
struct Opening {
  std::vector<std::string> files;
  std::vector<std::string> fields;
  std::vector<std::string> groups;
  std::string lengths;
  std::string episodes;
  std::string episode_field;
  std::vector<std::string> attribute_fields;
  std::vector<std::string> row_axes;
  std::vector<std::string> ragged;
  std::vector<std::string> slices;
  std::string split;
  std::string genes;
  std::vector<std::string> gene_names;
  std::string gene_column;
  std::string duplicate_genes;
  std::string join_obs;
  std::string source_field;
  std::string modality;
  std::string genome;
  std::string like;
  std::string unseen;
  std::string cache;
  std::string dtype;
  std::int64_t header_bytes = 0;
  std::optional<std::int64_t> sequence_length;
  std::optional<std::int64_t> separator;
  bool mask_and_scale = false;
  bool raw_values = false;
  bool gene_mask = false;
  bool allow_outside_links = false;
  bool requester_pays = false;

  /// These arguments, and then `more`.
  std::vector<Argument> arguments(std::vector<Argument> more = {});
  std::vector<Source> sources() const { return {files.begin(), files.end()}; }
  OpenOptions options() const;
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

/// Both escape what could drive a terminal, so they are safe for names from a file.
void print_json(const Json& json);
void print_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace batchmill::cli
