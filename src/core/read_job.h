#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "batchmill/byte_source.h"
#include "core/base.h"
#include "core/memory.h"

namespace batchmill {

struct Traffic {
  int64_t read = 0;
  int64_t decoded = 0;
  int64_t used = 0;

  Traffic& operator+=(const Traffic& other) {
    read += other.read;
    decoded += other.decoded;
    used += other.used;
    return *this;
  }
};

/// Reading through a gap of this size costs about as much as starting another read.
inline int64_t cheap_gap(const ByteSource& source) {
  return source.remote() ? 64 * kKiB : 8 * kKiB;
}

/// What one thread keeps between tasks.
struct Scratch {
  WorkBuffer stored;
  WorkBuffer decoded;
  WorkBuffer spare;
  WorkBuffer joined;
  Traffic traffic;
};

using Task = std::function<void(Scratch&)>;

/// The tasks of one stage may run at once, in any order, when all earlier stages have ended.
using Stages = std::vector<std::vector<Task>>;

/// The work of reading some rows of some columns. Columns add to it; someone else runs it. The
/// columns and the job must outlive the tasks.
class ReadJob {
 public:
  /// Gathers the requests of all columns on one stored array, so that a chunk is decoded once.
  class Collector {
   public:
    virtual ~Collector() = default;
    virtual void add_tasks(ReadJob& job) = 0;
  };

  explicit ReadJob(Allocator& memory, int64_t read_bytes = 512 * kKiB)
      : memory_(memory), read_bytes_(read_bytes) {}

  Allocator& memory() const { return memory_; }

  /// The size up to which a task may merge reads in its scratch.
  int64_t read_bytes() const { return read_bytes_; }

  void add(Task task) { reads_.push_back(std::move(task)); }

  /// Adds a task that runs after all reads, and after the finishing tasks of greater depth.
  void add_finishing(int depth, Task task) { finishing_[depth].push_back(std::move(task)); }

  /// Makes the job fail, after its reads, if the source has changed since it was opened.
  void watch(SourcePtr source) { watched_.insert(std::move(source)); }
  const std::set<SourcePtr>& watched() const { return watched_; }

  /// This job's collector for `owner`, which is made on first use.
  template <class T, class Owner>
  T& collector(const Owner& owner) {
    Collector*& known = by_owner_[&owner];
    if (!known) known = collectors_.emplace_back(std::make_unique<T>(owner)).get();
    return static_cast<T&>(*known);
  }

  /// Ends the planning and hands over the tasks. No stage is empty.
  Stages seal();

  /// Seals the job and runs it on this thread and up to `threads - 1` others.
  Traffic run(int threads);

 private:
  Allocator& memory_;
  int64_t read_bytes_;
  std::vector<Task> reads_;
  std::set<SourcePtr> watched_;
  std::map<int, std::vector<Task>, std::greater<>> finishing_;
  std::vector<std::unique_ptr<Collector>> collectors_;
  std::map<const void*, Collector*> by_owner_;
};

}  // namespace batchmill
