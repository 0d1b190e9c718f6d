#include "engine/workers.h"

#include <chrono>

namespace batchmill {

Workers::Workers(std::shared_ptr<const EngineSetup> setup)
    : setup_(std::move(setup)),
      buffers_(std::make_shared<BufferPool>(setup_->budget.output)),
      executor_(setup_->reading.threads, [this](Guard& guard) {
        return supply_ &&
               (try_gather(guard) || supply_->try_work(guard) || reader_->try_read(guard));
      }) {
  const Guard guard = executor_.lock();
  reader_.emplace(*setup_, executor_);
  supply_ = setup_->budget.pool.bytes > 0 ? pool_supply(*setup_, *reader_, executor_)
                                          : window_supply(*setup_, *reader_, executor_, *buffers_);
}

bool Workers::wants_more() {
  const Guard guard = executor_.lock();
  return supply_->wants_more();
}

void Workers::submit(Requests requests) {
  Guard guard = executor_.lock();
  supply_->add(std::move(requests), guard);
  executor_.wake_one();
}

std::optional<Batch> Workers::take(const Request& request) {
  Guard guard = executor_.lock();
  const auto has_come = [&] { return results_.contains(request.number); };
  if (!result_came_.wait_for(guard, std::chrono::milliseconds(50), has_come)) return std::nullopt;
  if (const std::exception_ptr error = results_[request.number].error)
    std::rethrow_exception(error);
  std::optional<Batch> batch = std::move(results_.extract(request.number).mapped().batch);
  --ahead_;
  // The batch that is handed out still counts here: its successor will need such buffers.
  const int64_t idle_room = setup_->budget.output - ahead_bytes_ + request.output_bytes;
  ahead_bytes_ -= request.output_bytes;
  guard.unlock();
  buffers_->trim(idle_room + request.output_bytes / 4);
  executor_.wake_one();
  return batch;
}

bool Workers::try_gather(Guard& guard) {
  const Request* const request = supply_->ready();
  if (!request) return false;
  const int64_t number = request->number;
  const int64_t passing = request->unpacked_bytes;
  const int64_t bytes = request->output_bytes + passing;
  // More batches ahead than this would only push each other out of the cache.
  const bool enough =
      ahead_ >= 2 * setup_->reading.threads + 2 && (ahead_bytes_ > kMiB || ahead_ >= 64);
  if (ahead_ > 0 && (enough || ahead_bytes_ + bytes > setup_->budget.output)) return false;
  ++ahead_;
  ahead_bytes_ += bytes;
  Gathered result = supply_->gather(*buffers_, guard);
  ahead_bytes_ -= passing;
  results_[number] = std::move(result);
  result_came_.notify_one();
  return true;
}

}  // namespace batchmill
