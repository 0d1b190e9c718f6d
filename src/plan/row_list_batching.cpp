#include "core/interruption.h"
#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {
namespace {

// One epoch of a sampler's lists. An interruption ends a generator, and may cost any iterator a
// list. So the sampler is then started again, and trusted only if it repeats the lists so far.
class ListStream {
 public:
  ListStream(const LoaderOptions& options, int64_t dataset_rows, int64_t epoch, int64_t done)
      : options_(&options),
        dataset_rows_(dataset_rows),
        epoch_(epoch),
        done_(done),
        lists_(options.sampler(epoch)) {}

  std::vector<PlannedBatch> operator()() {
    const InterruptionWatch watch;
    try {
      if (!lists_) start_again();
      while (auto rows = lists_()) {
        digest_ = fold(digest_, *rows);
        if (++taken_ <= done_) continue;
        normalize_rows(*rows, dataset_rows_);
        return {{*std::move(rows), key_of(key_of(options_->seed, epoch_), taken_)}};
      }
      return {};
    } catch (...) {
      if (watch.saw_one()) lists_ = nullptr;
      throw;
    }
  }

 private:
  static uint64_t fold(uint64_t digest, const std::vector<int64_t>& rows) {
    for (const int64_t row : rows) digest = mix(digest + kGoldenGamma + row);
    return key_of(digest, rows.size());
  }

  void start_again() {
    lists_ = options_->sampler(epoch_);
    uint64_t digest = 0;
    for (int64_t list = 0; list < taken_; ++list) {
      const auto rows = lists_();
      if (!rows) break;
      digest = fold(digest, *rows);
    }
    if (digest == digest_) return;
    fail<ValueError>(
        "the row lists were interrupted after {} lists, and come in another order when they are "
        "started again, so this epoch cannot go on; seed the sampler by the epoch",
        taken_);
  }

  const LoaderOptions* options_;
  int64_t dataset_rows_;
  int64_t epoch_;
  int64_t done_;
  RowLists lists_;
  int64_t taken_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace

Batching row_list_batching(const LoaderOptions& options, int64_t dataset_rows) {
  // The lists' sizes are not known, so the budget has to hold one row, and each list in its turn.
  return {.worst = fixed_size_batching(1, 1).worst,
          .text = [](const Order&) { return "the row lists given, read ahead"; },
          .stream = [&options, dataset_rows](int64_t epoch, int64_t done) -> BatchSource {
            return ListStream(options, dataset_rows, epoch, done);
          }};
}

}  // namespace batchmill
