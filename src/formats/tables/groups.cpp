#include "formats/tables/groups.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "containers/node.h"
#include "core/host.h"
#include "core/text.h"
#include "io/patterns.h"

namespace batchmill {
namespace {

// Far more than real files have. Links can make a short pattern match without end.
constexpr int64_t kMostGroups = 100 * kMostFields;

bool holds_fields(const Node& node) {
  return node.is_group() || (node.is_array() && node.array()->type.kind == Type::Class::Compound);
}

void add_children(const Node& parent, const std::string& pattern, std::vector<Node>& out) {
  std::vector<std::string> names{pattern};
  // A name that exists is meant literally, even with brackets in it.
  if (pattern.find_first_of("*?[") != std::string::npos && !parent.find(pattern)) {
    names = parent.names();
    std::erase_if(names, [&](const std::string& name) {
      return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) != 0;
    });
    std::ranges::sort(names, natural_less);
  }
  for (const std::string& name : names) {
    check_interrupt();
    std::optional<Node> child = parent.find(name);
    if (child && holds_fields(*child)) out.push_back(*std::move(child));
  }
}

// The group and those below it, each once.
void add_descendants(const Node& group, std::set<std::string>& entered, std::vector<Node>& out,
                     int depth = 0) {
  if (!group.is_group() || !entered.insert(group.identity()).second) return;
  if (depth > kMostDepth) {
    fail<FormatError>("{}: groups are nested over {} levels deep", group.origin(), kMostDepth);
  }
  out.push_back(group);
  std::vector<std::string> names = group.names();
  std::ranges::sort(names, natural_less);
  for (const std::string& name : names) {
    check_interrupt();
    if (const auto child = group.find(name)) add_descendants(*child, entered, out, depth + 1);
  }
}

// The groups, or compound datasets, that a path or a shell pattern stands for, in natural order.
std::vector<Node> match_groups(const Node& root, std::string_view pattern) {
  std::vector<Node> nodes{root};
  const std::vector<std::string> parts = names_in_path(pattern);
  bool is_deep = false;
  for (const std::string& part : parts) {
    std::vector<Node> children;
    std::set<std::string> entered;
    const bool descends = part == kAnyDepth && &part != &parts.back();
    is_deep |= descends;
    for (const Node& node : nodes) {
      descends ? add_descendants(node, entered, children) : add_children(node, part, children);
      if (std::ssize(children) > kMostGroups) {
        fail<FormatError>("{}: over {} groups match '{}'", root.origin(), count_text(kMostGroups),
                          pattern);
      }
    }
    nodes = std::move(children);
  }
  if (is_deep) std::ranges::stable_sort(nodes, natural_less, &Node::path);
  return nodes;
}

[[noreturn]] void refuse_group(const Node& root, std::string_view pattern) {
  // Show what there is at the first step that fails.
  std::vector<Node> choices;
  for (std::string_view above = trim_slashes(pattern); choices.empty() && !above.empty();) {
    above = above.substr(0, above.find('/') == above.npos ? 0 : above.rfind('/'));
    for (const Node& parent : match_groups(root, above)) {
      for (const std::string& name : parent.names()) {
        try {
          add_children(parent, name, choices);
        } catch (const FormatError&) {
          continue;  // A broken link is no choice, and not the fault to report.
        }
      }
    }
  }
  std::vector<std::string> paths;
  paths.reserve(choices.size());
  for (const Node& choice : choices) paths.push_back(choice.path());
  fail<KeyError>("{}: {}", root.origin(), unknown_name("group", pattern, paths));
}

// What lies below one group.
struct Contents {
  int64_t shortest = INT64_MAX;
  int64_t longest = 0;
  std::vector<std::string_view> names;
};

std::map<std::string_view, Contents> contents_by_group(const std::vector<NamedColumn>& columns) {
  std::map<std::string_view, Contents> groups;
  for (const auto& [name, column] : columns) {
    const std::string_view path = name;
    for (size_t slash = path.find('/'); slash != path.npos; slash = path.find('/', slash + 1)) {
      Contents& group = groups[path.substr(0, slash)];
      group.shortest = std::min(group.shortest, column->rows());
      group.longest = std::max(group.longest, column->rows());
      group.names.push_back(path.substr(slash + 1));
    }
  }
  for (auto& [path, group] : groups) std::ranges::sort(group.names);
  return groups;
}

}  // namespace

std::vector<Node> selected_groups(const Node& root, const OpenOptions& options) {
  std::vector<Node> groups;
  for (const std::string& name : options.groups.value_or(std::vector{options.group.value_or("")})) {
    std::vector<Node> found = match_groups(root, name);
    // robomimic's mask/train lists demo_0, and means data/demo_0.
    if (found.empty() && options.groups && name.find_first_of("/*?[") == std::string::npos) {
      found = match_groups(root, "*/" + name);
      if (found.size() > 1) {
        fail<KeyError>("{}: the group '{}' could be {} or {}; give its whole path", root.origin(),
                       name, found[0].path(), found[1].path());
      }
    }
    if (found.empty()) refuse_group(root, name);
    std::ranges::move(found, std::back_inserter(groups));
  }
  return groups;
}

std::string suggest_group(const std::vector<NamedColumn>& columns, int64_t slack) {
  const auto is_even = [&](const Contents& group) {
    return group.longest - group.shortest <= slack;
  };
  const auto groups = contents_by_group(columns);
  std::string best;
  size_t most = 0;
  const auto offer = [&](std::string argument, size_t fields) {
    if (fields <= most) return;
    best = std::move(argument);
    most = fields;
  };
  std::string_view last_stem = "/";
  for (const auto& [path, group] : groups) {
    if (!is_even(group)) continue;
    offer(std::string(path), group.names.size());
    const std::string_view stem = path.substr(0, path.find_last_not_of("0123456789") + 1);
    if (stem == path || std::exchange(last_stem, stem) == stem) continue;
    size_t episodes = 0;
    bool alike = true;
    for (auto other = groups.lower_bound(stem);
         alike && other != groups.end() && other->first.starts_with(stem); ++other) {
      if (other->first.find('/', stem.size()) != stem.npos) continue;
      alike = is_even(other->second) && other->second.names == group.names;
      ++episodes;
    }
    if (alike) offer(fmt::format("{}*", stem), episodes * group.names.size());
  }
  return best;
}

}  // namespace batchmill
