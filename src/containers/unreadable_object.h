#pragma once

#include "core/base.h"

namespace batchmill {

/// What `Node::find` throws for a group or array that is there and cannot be opened. Unlike a link
/// that leads nowhere, it holds data, so no selection may pass over it.
class UnreadableObject : public DamageAt {
 public:
  using DamageAt::DamageAt;
};

}  // namespace batchmill
