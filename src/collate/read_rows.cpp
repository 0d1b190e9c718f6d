// Dataset::read, which gathers rows like a batch but needs no engine.

#include <numeric>

#include "batchmill/dataset.h"
#include "collate/gather.h"
#include "core/host.h"
#include "dataset/table.h"

namespace batchmill {

Batch Dataset::read(std::span<const int64_t> rows, SparseOutput sparse) const {
  std::vector<int64_t> wanted(rows.begin(), rows.end());
  normalize_rows(wanted, size());
  const std::vector<Run> runs = runs_of(wanted);
  ReadJob job(heap());
  std::vector<Rows> decoded;
  decoded.reserve(table_->columns.size());
  for (const NamedColumn& named : table_->columns) {
    decoded.push_back(request_rows(*named.column, runs, std::ssize(rows), job));
  }
  job.run(usable_threads());

  std::vector<int64_t> slots(rows.size());
  std::iota(slots.begin(), slots.end(), 0);
  Batch batch{Array::copy_of(wanted)};
  for (size_t i = 0; i < decoded.size(); ++i) {
    const Field& field = schema_->fields()[i];
    const Rows own = std::move(decoded[i]);
    const Picked picked{&own, slots};
    // Dense rows were decoded in the order asked for, so they need no second copy.
    const auto value = [&]() -> Value {
      if (field.kind == Kind::String) return gather_strings(field, picked, heap());
      if (field.kind == Kind::Dense) {
        return Array{field.dtype, batch_shape(own.count, field.shape), own.values};
      }
      if (field.kind == Kind::Ragged) return gather_ragged(field, picked, heap());
      if (sparse == SparseOutput::Csr) return gather_csr(field, picked, heap());
      return densify(field, picked, heap());
    };
    batch.fields.emplace_back(field.name, value());
  }
  return batch;
}

}  // namespace batchmill
