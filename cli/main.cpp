#include <CLI/CLI.hpp>
#include <map>
#include <span>

#include "batchmill/hooks.h"
#include "command.h"
#include "core/text.h"
#include "io/url.h"

namespace batchmill::cli {
namespace {

struct Entry {
  std::string help;
  std::unique_ptr<Command> command;
  CLI::App* parser = nullptr;
};

std::map<std::string, Entry>& entries() {
  static std::map<std::string, Entry> all;
  return all;
}

template <class T>
void add(CLI::App& parser, const Argument& argument, T* value) {
  if constexpr (std::is_same_v<T, bool>) {
    parser.add_flag(argument.name, *value, argument.help);
  } else {
    CLI::Option* option = parser.add_option(argument.name, *value, argument.help);
    option->required(argument.required);
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // A list option takes one word each time, so that it cannot swallow the files after it.
      if (argument.name.starts_with('-')) option->allow_extra_args(false);
      if (argument.commas) option->delimiter(',');
    } else if constexpr (!std::is_same_v<T, std::optional<std::int64_t>>) {
      option->capture_default_str();
    }
  }
}

void add(CLI::App& root, const std::string& name, Entry& entry, bool& as_json) {
  static std::map<std::string, CLI::App*> groups;
  const size_t space = name.find(' ');
  CLI::App* parent = &root;
  if (space != std::string::npos) {
    CLI::App*& group = groups[name.substr(0, space)];
    if (!group) group = root.add_subcommand(name.substr(0, space))->require_subcommand(1);
    const std::string before = group->get_description();
    parent = group->description((before.empty() ? "Has the commands " : before + ", ") +
                                name.substr(space + 1));
  }
  entry.parser = parent->add_subcommand(name.substr(space + 1), entry.help);
  for (const Argument& argument : entry.command->arguments()) {
    std::visit([&](auto* value) { add(*entry.parser, argument, value); }, argument.value);
  }
  entry.parser->add_flag("--json", as_json, "Print JSON");
}

int run(int argc, char** argv) {
  CLI::App root("Shuffled training batches straight from your files", "batchmill");
  root.set_version_flag("--version", version());
  root.require_subcommand(0, 1);
  // The parser quotes the words that it refuses, and a URL among them may hold secrets.
  root.failure_message([argc, argv](const CLI::App* app, const CLI::Error& error) {
    std::string message = CLI::FailureMessage::simple(app, error);
    for (std::string word : std::span(argv, argc)) {
      if (word.starts_with("--")) word.erase(0, word.find('=') + 1);
      const size_t at = message.find(word);
      if (at != message.npos) message.replace(at, word.size(), public_name(word));
    }
    return message;
  });
  bool as_json = false;
  for (auto& [name, entry] : entries()) add(root, name, entry, as_json);
  try {
    root.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? 0 : 2;
  }
  for (const auto& [name, entry] : entries()) {
    if (entry.parser->parsed()) return entry.command->run(as_json);
  }
  fmt::print(stderr, "{}", root.help());
  return 2;
}

}  // namespace

Registration::Registration(std::string name, std::string help, std::unique_ptr<Command> command) {
  entries().emplace(std::move(name), Entry{std::move(help), std::move(command)});
}

}  // namespace batchmill::cli

int main(int argc, char** argv) {
  try {
    return batchmill::cli::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "batchmill: {}\n", batchmill::message_text(error.what()));
    return dynamic_cast<const batchmill::cli::UsageError*>(&error) ? 2 : 1;
  }
}
