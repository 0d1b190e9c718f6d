#include "io/patterns.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <span>
#include <tuple>

#include "core/host.h"
#include "core/text.h"

namespace batchmill {
namespace {

using Names = std::vector<std::string>;

Names split(std::string_view path) {
  Names names;
  for (size_t begin = 0, end = 0; begin <= path.size(); begin = end + 1) {
    end = std::min(path.find('/', begin), path.size());
    names.emplace_back(path.substr(begin, end - begin));
  }
  return names;
}

// After this, `**` is a whole name, and never the last.
Names file_pattern(std::string_view pattern) {
  Names names;
  for (const std::string& name : split(pattern)) {
    const bool is_short = name.starts_with(kAnyDepth) && name != kAnyDepth;
    if (is_short) names.emplace_back(kAnyDepth);
    names.push_back(name.substr(is_short ? 1 : 0));
  }
  if (names.back() == kAnyDepth) names.emplace_back("*");
  return names;
}

bool matches(const Names& pattern, const Names& path, int flags) {
  // Whether the pattern so far can stand for the first i names of the path.
  std::vector<bool> reached(path.size() + 1);
  reached[0] = true;
  for (const std::string& part : pattern) {
    const bool descends = part == kAnyDepth && &part != &pattern.back();
    std::vector<bool> next = descends ? reached : std::vector<bool>(reached.size());
    for (size_t i = 0; i < path.size(); ++i) {
      if (!(descends ? next : reached)[i]) continue;
      if (fnmatch(part.c_str(), path[i].c_str(), flags) == 0) next[i + 1] = true;
    }
    reached = std::move(next);
  }
  return reached.back();
}

std::string escaped(std::string_view path) {
  std::string out;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) out += '\\';
    out += letter;
  }
  return out;
}

class Search {
 public:
  explicit Search(const std::string& pattern) : pattern_(pattern) {}

  // `folder` is empty or ends with a slash.
  void add(const std::string& folder, std::span<const std::string> names, Names& out) {
    const auto deep = std::ranges::find(names, kAnyDepth);
    const std::string above = escaped(folder) + join({names.begin(), deep}, "/", SIZE_MAX);
    if (deep == names.end()) {
      std::ranges::move(expand(above), std::back_inserter(out));
      return;
    }
    for (const std::string& top : deep == names.begin() ? Names{folder} : expand(above + "/")) {
      descend(top, {deep + 1, names.end()}, out);
    }
  }

 private:
  // Links to folders are followed, but none leads into one that was searched already.
  void descend(const std::string& folder, std::span<const std::string> names, Names& out) {
    check_interrupt();
    struct stat status{};
    if (stat(folder.empty() ? "." : folder.c_str(), &status) != 0) refuse();
    if (!S_ISDIR(status.st_mode)) return;
    if (!searched_.emplace(status.st_dev, status.st_ino, names.size()).second) return;
    add(folder, names, out);
    for (const std::string& path : expand(escaped(folder) + "*")) {
      if (path.ends_with('/')) descend(path, names, out);
    }
  }

  Names expand(const std::string& pattern) const {
    glob_t found{};
    // Passing over a folder that cannot be read would silently drop its rows.
    const auto stops = [](const char*, int code) {
      return code == ENOENT || code == ENOTDIR ? 0 : 1;
    };
    const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, stops, &found);
    Names paths;
    if (status == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    if (status == GLOB_ABORTED) refuse();
    // It marks a folder again that the pattern named with a slash.
    for (std::string& path : paths) {
      if (path.ends_with("//")) path.pop_back();
    }
    std::ranges::sort(paths, natural_less);
    return paths;
  }

  [[noreturn]] void refuse() const {
    fail<Error>("{}: cannot list a folder that it matches", pattern_);
  }

  const std::string& pattern_;
  std::set<std::tuple<dev_t, ino_t, size_t>> searched_;
};

}  // namespace

bool matches_path(std::string_view pattern, std::string_view path) {
  return matches(file_pattern(pattern), split(path), FNM_PERIOD | FNM_NOESCAPE);
}

bool matches_group(std::string_view pattern, std::string_view path) {
  return matches(split(pattern), split(path), FNM_NOESCAPE);
}

std::vector<std::string> matching_paths(const std::string& pattern) {
  Names paths;
  Search(pattern).add("", file_pattern(pattern), paths);
  std::ranges::sort(paths, natural_less);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

}  // namespace batchmill
