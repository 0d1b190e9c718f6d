#include "dataset/provenance.h"

#include "core/host.h"

namespace batchmill {
namespace {

void descend(const ConcatPart& part,
             const std::function<void(const ConcatPart&, const Provenance&)>& visit) {
  check_interrupt();
  const auto* traceable = dynamic_cast<const Traceable*>(part.column.get());
  const Provenance own = traceable ? traceable->provenance() : Provenance{};
  if (own.genes || own.bases.empty()) return visit(part, own);
  for (const auto& [base, map] : own.bases) descend({base, compose(map, part.map)}, visit);
}

}  // namespace

void visit_sources(const ColumnPtr& column,
                   const std::function<void(const ConcatPart&, const Provenance&)>& visit) {
  descend({column}, visit);
}

}  // namespace batchmill
