#pragma once

#include <functional>
#include <vector>

#include "check/findings.h"
#include "containers/node.h"

namespace batchmill::checking {

/// The datasets of a file that `wanted` accepts by path, each once. It reports broken links.
std::vector<Node> list_arrays(const Node& root,
                              const std::function<bool(const std::string&)>& wanted,
                              Findings& findings);

struct ScanSettings {
  bool single_cell = false;
  int threads = 1;
  /// Told now and then, on the caller's thread, what part of the work is done.
  std::function<void(double)> on_progress;
};

/// Decodes and validates the arrays in bounded memory, and returns the bytes that they decoded to.
int64_t scan_arrays(const Node& root, const std::vector<Node>& arrays, const ScanSettings& settings,
                    Findings& findings);

}  // namespace batchmill::checking
