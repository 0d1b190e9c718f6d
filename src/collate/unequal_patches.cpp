#include "collate/unequal_patches.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill {

void warn_of_unequal_patches(std::span<FieldPipeline> pipelines) {
  const auto may_agree = [](int64_t a, int64_t b) {
    return a == b || a == kRaggedAxis || b == kRaggedAxis;
  };
  for (FieldPipeline& one : pipelines) {
    for (const FieldPipeline& other : std::span(pipelines.data(), &one)) {
      for (size_t i = 0; i < std::min(one.patches.size(), other.patches.size()); ++i) {
        const auto& [stream, own] = one.patches[i];
        const auto& [their_stream, theirs] = other.patches[i];
        if (stream != their_stream || std::ranges::equal(own, theirs, may_agree)) continue;
        return one
            .add_warning(fmt::format(
                "Patch cuts '{}' from {} and '{}' from {}, so their patches do not lie at the same "
                "place. Give them one size, or pass stream=1 for one that is meant to be "
                "independent",
                other.field.name, shape_text(theirs), one.field.name, shape_text(own)))
            ->raise();
      }
    }
  }
}

}  // namespace batchmill
