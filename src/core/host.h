#pragma once

#include <atomic>
#include <initializer_list>
#include <string>

/// What the library asks of the program and the machine around it.
namespace batchmill {

/// These go to the handler in hooks.h. Call them on the caller's thread, with no lock held.
void warn(const std::string& message);
void notice(const std::string& message);

/// Lets the host abandon a long call. It is cheap, and does nothing while a Mutex is held.
void check_interrupt();

/// Marks this thread as one of ours, on which `check_interrupt` throws once `stop` is set. The flag
/// must outlive the thread.
void interrupt_this_thread_on(const std::atomic<bool>& stop);

/// This process's share of the usable cores, by affinity, cgroup quota and local ranks.
int usable_threads();

/// An environment variable as an integer, or `fallback` if it is unset or empty.
int env_integer(const char* name, int fallback);

/// The first of these variables that is set and not empty, else an empty string.
std::string first_variable(std::initializer_list<const char*> names);

}  // namespace batchmill
