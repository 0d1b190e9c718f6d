#include "formats/tables/walk.h"

#include <set>

#include "containers/hdf5/limits.h"
#include "core/host.h"

namespace batchmill {

void walk_arrays(const hdf5::Node& node, const std::function<void(const hdf5::Node&)>& on_array,
                 const std::function<void(const std::string&, const std::string&)>& on_broken) {
  std::set<std::string> entered;
  const std::function<void(const hdf5::Node&, int)> visit = [&](const hdf5::Node& at, int depth) {
    check_interrupt();
    if (at.is_array()) return on_array(at);
    if (!at.is_group() || !entered.insert(at.identity()).second) return;
    if (depth > hdf5::kMostDepth) {
      fail<FormatError>("{}: groups are nested over {} levels deep", at.origin(), hdf5::kMostDepth);
    }
    for (const std::string& name : at.names()) {
      std::optional<hdf5::Node> child;
      try {
        child = at.find(name);
      } catch (const FormatError& error) {
        on_broken(at.path().empty() ? name : at.path() + "/" + name, error.what());
      }
      if (child) visit(*child, depth + 1);
    }
  };
  visit(node, 0);
}

}  // namespace batchmill
