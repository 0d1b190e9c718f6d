// Messages for the host, and the version that it may ask for.

#include "core/host.h"

#include <cstdio>

#include "batchmill/hooks.h"
#include "core/base.h"
#include "core/held_messages.h"
#include "core/text.h"

namespace batchmill {
namespace {

void print_message(Severity severity, const std::string& message) {
  fmt::print(stderr, "batchmill: {}{}\n", severity == Severity::Warning ? "warning: " : "",
             printable(message));
}

std::atomic<void (*)(Severity, const std::string&)> message_handler = print_message;

thread_local std::vector<std::pair<Severity, std::string>>* holding = nullptr;

void tell(Severity severity, const std::string& message) {
  if (!holding) return message_handler.load()(severity, abridged(message));
  holding->emplace_back(severity, message);
}

}  // namespace

void set_message_handler(void (*handler)(Severity, const std::string&)) {
  message_handler = handler ? handler : print_message;
}

const char* version() { return BATCHMILL_VERSION; }

void warn(const std::string& message) { tell(Severity::Warning, message); }

void notice(const std::string& message) { tell(Severity::Notice, message); }

void HeldMessages::collect(const std::function<void()>& work) {
  auto* const outer = std::exchange(holding, &messages_);
  try {
    work();
  } catch (...) {
    holding = outer;
    throw;
  }
  holding = outer;
}

void HeldMessages::pass_on() const {
  for (const auto& [severity, message] : messages_) tell(severity, message);
}

}  // namespace batchmill
