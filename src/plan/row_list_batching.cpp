#include "core/random.h"
#include "plan/plan.h"

namespace batchmill {

Batching row_list_batching(const LoaderOptions& options, int64_t dataset_rows) {
  // The lists' sizes are not known, so the budget has to hold one row, and each list in its turn.
  return {.worst = fixed_size_batching(1, 1).worst,
          .text = [](const Order&) { return "the row lists given, read ahead"; },
          .stream = [&options, dataset_rows](int64_t epoch, int64_t done) -> BatchSource {
            return [lists = options.sampler(epoch), key = key_of(options.seed, epoch), dataset_rows,
                    done, step = int64_t{0}]() mutable -> std::vector<PlannedBatch> {
              for (auto rows = lists(); rows; rows = lists()) {
                if (step++ < done) continue;
                normalize_rows(*rows, dataset_rows);
                return {{*std::move(rows), key_of(key, step)}};
              }
              return {};
            };
          }};
}

}  // namespace batchmill
