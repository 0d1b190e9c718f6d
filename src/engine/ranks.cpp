#include "engine/ranks.h"

#include <atomic>

#include "core/host.h"
#include "core/launcher.h"

namespace batchmill {
namespace {

[[noreturn]] void refuse_unknown_rank(int world_size) {
  fail<ValueError>("WORLD_SIZE is {} but RANK is not set; pass rank and world_size, or shard=False",
                   world_size);
}

bool finds_ranks(const LoaderOptions& options) {
  return options.shard != Shard::Off && !options.sampler && !options.rank;
}

}  // namespace

void require_rank(const Ranks& ranks) {
  if (ranks.world_size < 1 || ranks.world_size > kMostRanks) {
    fail<ValueError>("expected world_size from 1 to {}, found {}", kMostRanks, ranks.world_size);
  }
  if (ranks.rank < 0 || ranks.rank >= ranks.world_size) {
    fail<ValueError>("expected a rank from 0 to {}, found {}", ranks.world_size - 1, ranks.rank);
  }
}

Ranks find_ranks(const LoaderOptions& options) {
  if (options.shard == Shard::Off || options.sampler) return {};
  if (options.rank && options.world_size) return {*options.rank, *options.world_size};
  Ranks ranks{env_integer("RANK", -1), env_integer("WORLD_SIZE", 1)};
  if (ranks.world_size == 1) return {};
  const bool has_rank = ranks.rank != -1;
  if (!has_rank) {
    const std::optional<int> rank = rank_from_node();
    const bool has_launcher = !first_variable({"LOCAL_RANK"}).empty() || find_launch();
    if (!rank && (!has_launcher || options.shard == Shard::Uneven)) {
      refuse_unknown_rank(ranks.world_size);
    }
    ranks = {rank.value_or(0), ranks.world_size, rank.has_value()};
  }
  require_rank(ranks);
  static std::atomic<bool> told = false;
  if (ranks.is_rank_known && !told.exchange(true)) {
    notice(fmt::format("sharding as rank {} of {}, from {} and WORLD_SIZE", ranks.rank,
                       ranks.world_size, has_rank ? "RANK" : "LOCAL_RANK, NODE_RANK"));
  }
  return ranks;
}

void require_known(const Ranks& ranks) {
  if (!ranks.is_rank_known) refuse_unknown_rank(ranks.world_size);
}

void warn_of_unshared_tasks(const LoaderOptions& options) {
  if (!finds_ranks(options) || !first_variable({"WORLD_SIZE"}).empty()) return;
  std::optional<Launch> launch = find_launch();
  if (!launch) return;
  const auto argument = [](std::string_view variable) {
    return variable.empty() ? "<the number of tasks>"
                            : fmt::format("int(os.environ[\"{}\"])", variable);
  };
  warn(fmt::format(
      "{} started {} tasks, but WORLD_SIZE is not set and there is no process group, so each task "
      "reads all rows. To share them out, pass rank={} and world_size={}; if the tasks are "
      "independent, pass shard=False",
      launch->launcher, launch->tasks > 0 ? std::to_string(launch->tasks) : "several",
      argument(launch->rank_variable), argument(launch->size_variable)));
}

}  // namespace batchmill
