#include "core/cropping.h"

#include <algorithm>

#include "core/random.h"

namespace batchmill {
namespace {

struct CurrentSeed final : ReadJob::Collector {
  explicit CurrentSeed(const ReadJob& /*job*/) {}
  void add_tasks(ReadJob& /*job*/) override {}

  std::optional<uint64_t> seed;
};

}  // namespace

int64_t AxisCut::start(int64_t whole, std::optional<uint64_t> seed) const {
  return seed ? Random(key_of(*seed, draw)).below(whole - size + 1) : (whole - size) / 2;
}

std::optional<Field> Cropping::applied_to(Field field) const {
  Shape& shape = field.shape;
  for (const AxisCut& cut : cuts) {
    if (cut.from_end >= shape.size()) return std::nullopt;
    shape[shape.size() - 1 - cut.from_end] = cut.size;
  }
  if (std::ranges::count(shape, kRaggedAxis) > 0) return std::nullopt;
  field.kind = Kind::Dense;
  field.columns = nullptr;
  return field;
}

ColumnPtr cropped(const ColumnPtr& column, Cropping& cropping) {
  if (cropping.cuts.empty()) return column;
  if (!cropping.applied_to(column->field())) return nullptr;
  if (const auto* own = dynamic_cast<const Croppable*>(column.get())) return own->cropped(cropping);
  bool all_can = true;
  const ColumnPtr view = column->with_base([&](const ColumnPtr& base) {
    const ColumnPtr smaller = cropped(base, cropping);
    all_can &= smaller != nullptr;
    return smaller ? smaller : base;
  });
  return all_can && view && view->field().kind == Kind::Dense ? view : nullptr;
}

std::optional<uint64_t>& seed_in(ReadJob& job) { return job.collector<CurrentSeed>(job).seed; }

}  // namespace batchmill
