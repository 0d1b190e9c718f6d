#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

namespace batchmill {

/// A mutex that no thread holds at the moment of a `fork`, so the child finds it free and the state
/// behind it whole. Use it for everything that outlives one epoch.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// A host with a lock of its own, such as Python, sets a wrapper that releases it around `wait`.
void set_wait_wrapper(void (*wrapper)(const std::function<void()>& wait));

/// Runs `wait`, which blocks on other threads, inside that wrapper.
void wait_for_others(const std::function<void()>& wait);

/// Whether this thread holds any Mutex.
bool holds_mutex();

/// Waits until no other thread holds a Mutex, and keeps it so until `resume_after_fork`. `fork`
/// does this by itself; a host calls it earlier, before it takes locks that those threads may need.
void pause_for_fork();
void resume_after_fork();

/// A value made on first use, once. After an exception the next use tries again.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(const Make& make) const {
    if (!ready_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(mutex_);
      if (!value_) value_.emplace(make());
      ready_.store(true, std::memory_order_release);
    }
    return *value_;
  }

 private:
  mutable Mutex mutex_;
  mutable std::atomic<bool> ready_ = false;
  mutable std::optional<T> value_;
};

}  // namespace batchmill
