#pragma once

namespace batchmill {

/// What `open` says about reaching servers. All else comes from the environment.
struct RemoteOptions {
  bool requester_pays = false;
};

}  // namespace batchmill
