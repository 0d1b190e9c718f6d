#pragma once

#include <sys/types.h>

#include <deque>

#include "engine/window.h"

namespace batchmill {

class Workers;

/// Runs a source of row lists ahead of its consumer, inside a memory budget.
class Engine {
 public:
  Engine(std::shared_ptr<const EngineSetup> setup, BatchSource source);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  struct Delivery {
    Batch batch;
    std::shared_ptr<const Ticket> ticket;
  };

  /// Nothing at the end. An error, whether in the data or from the source, is thrown at the batch
  /// that it belongs to, and by every later call.
  std::optional<Delivery> next();

 private:
  void restart_after_fork();
  Tickets window_from(size_t first);
  void feed();
  bool refill();

  std::shared_ptr<const EngineSetup> setup_;
  BatchSource source_;
  std::exception_ptr source_error_;
  int64_t numbered_ = 0;
  /// All that the source has given and the consumer has not taken. The workers have the first
  /// `submitted_`.
  std::deque<std::shared_ptr<const Ticket>> tickets_;
  size_t submitted_ = 0;
  std::unique_ptr<Workers> workers_;
  pid_t process_;
};

}  // namespace batchmill
