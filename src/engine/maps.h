#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "batchmill/map.h"
#include "core/base.h"

namespace batchmill {

/// A transform of whole batches. A loader takes these out of its options before it plans.
class BatchMap : public Transform {
 public:
  struct Traits {
    bool is_random = false;
    /// How long a call may run before a dropped epoch stops waiting for it. Set it only if the
    /// function owns all that it uses.
    std::optional<std::chrono::milliseconds> patience;
  };

  BatchMap(std::function<Batch(Batch, uint64_t)> function, Traits traits);

  Batch operator()(Batch batch, uint64_t seed) const { return function_(std::move(batch), seed); }
  const Traits& traits() const { return traits_; }

  std::string describe() const override { return "Map"; }
  void attach(FieldPipeline& pipeline) const override;

 private:
  std::function<Batch(Batch, uint64_t)> function_;
  Traits traits_;
};

using Maps = std::vector<std::shared_ptr<const BatchMap>>;

/// Removes the maps from the end of `transforms`. Throws ValueError for one before the end.
Maps take_maps(std::vector<TransformPtr>& transforms);

}  // namespace batchmill
