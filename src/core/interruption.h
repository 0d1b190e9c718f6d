#pragma once

// An *interruption* is an exception that says nothing about the data: the host throws it from
// `check_interrupt`, as for Ctrl-C. It has to reach the caller at once, and the same work has to
// succeed when it is tried again.

#include <sys/types.h>

#include <atomic>
#include <optional>

#include "core/base.h"
#include "core/sync.h"

namespace batchmill {

/// A host calls this before it throws an interruption that came while its own code ran.
void note_interruption();

/// Tells an interruption from an error, whatever type the host gives it.
class InterruptionWatch {
 public:
  InterruptionWatch();
  /// Whether this thread has been interrupted since the watch was made.
  bool saw_one() const;

 private:
  int64_t before_;
};

/// The right to make a SlowLazy's value.
class Turn {
 public:
  /// Waits until `ready` is set, and returns false, or until it is this thread's turn.
  bool take(const std::atomic<bool>& ready);
  void give_back() { process_ = 0; }

 private:
  std::atomic<pid_t> process_ = 0;
};

/// A Lazy whose making reads much data. No Mutex is held meanwhile, so it can be interrupted, and a
/// signal handler or a forked child that needs the value makes it for itself.
template <class T>
class SlowLazy {
 public:
  template <class Make>
  const T& get(const Make& make) const {
    if (!ready_.load(std::memory_order_acquire) && turn_.take(ready_)) {
      try {
        T made = make();
        const std::lock_guard lock(mutex_);
        if (!value_) value_.emplace(std::move(made));
        ready_.store(true, std::memory_order_release);
      } catch (...) {
        turn_.give_back();
        throw;
      }
    }
    return *value_;
  }

 private:
  mutable Turn turn_;
  mutable Mutex mutex_;
  mutable std::atomic<bool> ready_ = false;
  mutable std::optional<T> value_;
};

}  // namespace batchmill
