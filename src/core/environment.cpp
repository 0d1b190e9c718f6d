// What the machine and the environment's variables allow this process.

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "core/base.h"
#include "core/host.h"
#include "core/launcher.h"
#include "core/sync.h"

namespace batchmill {
namespace {

int64_t affinity_cores() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return std::thread::hardware_concurrency();
}

// The tightest quota on this process's cgroup and those above it, in cores, or `cores`.
int64_t within_quota(int64_t cores) {
  const auto limit = [&](std::istream& quota_in, std::istream& period_in) {
    int64_t quota = 0;
    int64_t period = 0;
    if (quota_in >> quota && period_in >> period && quota > 0 && period > 0) {
      cores = std::min(cores, ceil_div(quota, period));
    }
  };
  std::ifstream quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  limit(quota, period);

  std::string group;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  for (;; group.erase(group.rfind('/'))) {
    std::ifstream both("/sys/fs/cgroup" + group + "/cpu.max");
    limit(both, both);
    if (group.empty()) return cores;
  }
}

}  // namespace

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value && *value) return value;
  }
  return {};
}

int env_integer(const char* name, int fallback) {
  const std::string text = first_variable({name});
  if (text.empty()) return fallback;
  int value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end) {
    fail<ValueError>("expected an integer in the variable {}, found '{}'", name, text);
  }
  return value;
}

int usable_threads() {
  static const auto* const quota = new Lazy<int64_t>;
  const int64_t own = affinity_cores();
  int64_t all = quota->get([] { return within_quota(INT32_MAX); });
  // A job that has a part of a machine looks pinned, although its tasks may share that part.
  if (const auto allotted = allotted_cores())
    all = std::min(all, std::max<int64_t>(own, *allotted));
  const int64_t ranks = local_tasks();
  // A launcher that pins each rank to its share has done the dividing already.
  const bool pinned = own * ranks <= std::thread::hardware_concurrency();
  return static_cast<int>(std::max<int64_t>(1, std::min(pinned ? own : own / ranks, all / ranks)));
}

}  // namespace batchmill
