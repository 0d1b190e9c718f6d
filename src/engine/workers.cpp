#include "engine/workers.h"

#include <chrono>

namespace batchmill {
namespace {

// The consumer looks for interruptions this often.
constexpr std::chrono::milliseconds kWait(50);

}  // namespace

Workers::Workers(std::shared_ptr<const EngineSetup> setup, const Maps& maps, int64_t first)
    : setup_(std::move(setup)),
      buffers_(std::make_shared<BufferPool>(setup_->budget.output)),
      map_thread_(maps.empty() ? nullptr : std::make_unique<MapThread>(maps, first)),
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

std::optional<MapThread::Mapped> Workers::take_gathered(int64_t number) {
  Guard guard = executor_.lock();
  const auto has_come = [&] { return results_.contains(number); };
  if (!result_came_.wait_for(guard, kWait, has_come)) return std::nullopt;
  if (const std::exception_ptr error = results_[number].error) std::rethrow_exception(error);
  return MapThread::Mapped{std::move(results_.extract(number).mapped().batch).value()};
}

std::optional<MapThread::Mapped> Workers::take(const Request& request) {
  auto batch = map_thread_ ? map_thread_->take(kWait) : take_gathered(request.number);
  if (!batch) return std::nullopt;
  Guard guard = executor_.lock();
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
  const uint64_t key = request->planned.key;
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
  if (map_thread_) {
    map_thread_->put(number, key, std::move(result));
  } else {
    results_[number] = std::move(result);
    result_came_.notify_one();
  }
  return true;
}

}  // namespace batchmill
