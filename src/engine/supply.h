#pragma once

#include "engine/reader.h"

namespace batchmill {

/// A batch, or the error that belongs to it.
struct Gathered {
  std::optional<Batch> batch;
  std::exception_ptr error;
};

/// Has rows decoded before their batches need them, and keeps them until those are gathered. Call
/// it with the executor's lock held; the methods that are given the lock release it while they
/// work.
class Supply {
 public:
  virtual ~Supply() = default;

  /// Whether it could act on more requests now.
  virtual bool wants_more() const = 0;

  /// Requests are numbered without gaps. An empty list says that no more will come.
  virtual void add(Requests requests, Executor::Guard& guard) = 0;

  /// Does some of its own work, if there is any: all but the tasks that it gave to the Reader.
  virtual bool try_work(Executor::Guard& guard) = 0;

  /// The oldest request that no thread has begun to gather, if its rows are here or have failed.
  virtual const Request* ready() const = 0;

  /// Makes the batch of that request.
  virtual Gathered gather(Allocator& memory, Executor::Guard& guard) = 0;
};

/// Decodes the rows of some consecutive batches together, and gathers them from where they were
/// decoded. A window of one batch reads its dense fields straight into buffers from `batches`.
std::unique_ptr<Supply> window_supply(const EngineSetup& setup, Reader& reader, Executor& executor,
                                      Allocator& batches);

/// Decodes whole blocks, and keeps each row packed until its batch is gathered.
std::unique_ptr<Supply> pool_supply(const EngineSetup& setup, Reader& reader, Executor& executor);

}  // namespace batchmill
