#pragma once

#include <cstdint>
#include <string>

/// Process-wide settings for programs that embed batchmill. Set them before any other call.
namespace batchmill {

enum class Severity : std::uint8_t { Notice, Warning };

/// Replaces the handler that prints to stderr. It runs on the caller's thread and may throw.
void set_message_handler(void (*handler)(Severity, const std::string&));

/// `check` runs on the caller's thread several times a second during long calls. An exception
/// from it abandons the call, and an interrupted `Epoch::next` can be repeated.
void set_interrupt_check(void (*check)());

/// The library's version, such as "0.1.0".
const char* version();

}  // namespace batchmill
