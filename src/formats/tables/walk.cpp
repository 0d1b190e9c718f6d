#include "formats/tables/walk.h"

#include <set>

#include "containers/node.h"
#include "core/host.h"

namespace batchmill {

void walk_arrays(const Node& node, const std::function<void(const Node&)>& on_array,
                 const std::function<void(const std::string&, const FormatError&)>& on_broken) {
  std::set<std::string> entered;
  const std::function<void(const Node&, int)> visit = [&](const Node& at, int depth) {
    check_interrupt();
    if (at.is_array()) return on_array(at);
    if (!at.is_group() || !entered.insert(at.identity()).second) return;
    if (depth > kMostDepth) {
      fail<FormatError>("{}: groups are nested over {} levels deep", at.origin(), kMostDepth);
    }
    for (const std::string& name : at.names()) {
      std::optional<Node> child;
      try {
        child = at.find(name);
      } catch (const FormatError& error) {
        on_broken(at.path().empty() ? name : at.path() + "/" + name, error);
      }
      if (child) visit(*child, depth + 1);
    }
  };
  visit(node, 0);
}

}  // namespace batchmill
