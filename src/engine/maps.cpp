#include "engine/maps.h"

namespace batchmill {

BatchMap::BatchMap(std::function<Batch(Batch, uint64_t)> function, Traits traits)
    : Transform(""), function_(std::move(function)), traits_(traits) {
  if (!function_) throw ValueError("expected a function to map batches with, found an empty one");
}

void BatchMap::attach(FieldPipeline& /*pipeline*/) const {
  throw TypeError("a Map takes whole batches, so only a loader can run it");
}

TransformPtr map_batches(std::function<Batch(Batch)> function) {
  std::function<Batch(Batch, uint64_t)> seeded;
  if (function) {
    seeded = [function = std::move(function)](Batch batch, uint64_t /*seed*/) {
      return function(std::move(batch));
    };
  }
  return std::make_shared<BatchMap>(std::move(seeded), BatchMap::Traits{});
}

TransformPtr map_batches(std::function<Batch(Batch, uint64_t)> function) {
  return std::make_shared<BatchMap>(std::move(function), BatchMap::Traits{.is_random = true});
}

Maps take_maps(std::vector<TransformPtr>& transforms) {
  Maps maps;
  for (const TransformPtr& transform : transforms) {
    if (auto map = std::dynamic_pointer_cast<const BatchMap>(transform)) {
      maps.push_back(std::move(map));
    } else if (!maps.empty()) {
      if (!transform) throw ValueError("expected a transform, found a null pointer");
      fail<ValueError>("{} changes one field, so it must come before any Map",
                       transform->describe());
    }
  }
  transforms.resize(transforms.size() - maps.size());
  return maps;
}

}  // namespace batchmill
