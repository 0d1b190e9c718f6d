#include "core/read_job.h"

#include "core/executor.h"

namespace batchmill {

Stages ReadJob::seal() {
  for (const auto& collector : collectors_) collector->add_tasks(*this);
  if (!watched_.empty()) {
    add_finishing(0, [this](Scratch&) {
      for (const SourcePtr& source : watched_) source->check_unchanged();
    });
  }
  Stages stages;
  if (!reads_.empty()) stages.push_back(std::move(reads_));
  for (auto& [depth, tasks] : finishing_) stages.push_back(std::move(tasks));
  return stages;
}

Traffic ReadJob::run(int threads) {
  const Stages stages = seal();
  Executor executor(threads);
  Traffic traffic;
  for (const std::vector<Task>& tasks : stages) {
    executor.share(std::ssize(tasks), 1, [&](const Ranges& ranges) {
      Scratch scratch;
      for_each_in(ranges, [&](int64_t i) { tasks[i](scratch); });
      const auto guard = executor.lock();
      traffic += scratch.traffic;
    });
  }
  return traffic;
}

}  // namespace batchmill
