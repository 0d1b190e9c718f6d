#include "engine/reader.h"

#include <algorithm>

namespace batchmill {

Reader::Reader(const EngineSetup& setup, Executor& executor)
    : meter_(*setup.meter), executor_(executor), free_scratch_(setup.reading.readers) {}

void Reader::start(Stages stages, Done done) {
  if (stages.empty()) {
    done(nullptr);
  } else {
    reads_.push_back({std::move(stages), std::move(done)});
  }
  executor_.wake_all();
}

bool Reader::has_task() const { return std::ranges::any_of(reads_, &Read::has_task); }

bool Reader::try_read(Executor::Guard& guard) {
  const auto read = std::ranges::find_if(reads_, &Read::has_task);
  if (read == reads_.end() || free_scratch_.empty()) return false;
  Scratch scratch = std::move(free_scratch_.back());
  free_scratch_.pop_back();
  const std::vector<Task>& tasks = read->stages[read->stage];
  const Task& task = tasks[read->started++];
  const std::exception_ptr error = Executor::unlocked(guard, [&] { task(scratch); });
  meter_.add(std::exchange(scratch.traffic, {}));
  if (free_scratch_.empty()) executor_.wake_one();
  free_scratch_.push_back(std::move(scratch));
  if (!read->error) read->error = error;
  if (++read->ended < (read->error ? read->started : tasks.size())) return true;
  read->started = read->ended = 0;
  if (read->error || ++read->stage == read->stages.size()) {
    const Done done = std::move(read->done);
    const std::exception_ptr result = read->error;
    reads_.erase(read);
    done(result);
  }
  executor_.wake_all();
  return true;
}

Stages seal(ReadJob& job, const EngineSetup& setup) {
  // Looking at thousands of files would take longer than the read, so they take turns.
  constexpr size_t kMostWatched = 64;
  const size_t turns = setup.resident->sources.size() / kMostWatched + 1;
  thread_local size_t reads = 0;
  size_t turn = reads++;
  for (const SourcePtr& source : setup.resident->sources) {
    // Asking a server would cost a round trip for rows that are already here.
    if (turn++ % turns == 0 && !source->remote()) job.watch(source);
  }
  return job.seal();
}

}  // namespace batchmill
