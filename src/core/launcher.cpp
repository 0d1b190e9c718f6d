#include "core/launcher.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string>

#include "core/base.h"
#include "core/host.h"

namespace batchmill {
namespace {

struct Variables {
  const char* launcher;
  const char* rank;
  const char* size;
  const char* local_size;
};

// These come before Slurm, since inside an allocation they use it to start one daemon a node.
constexpr std::array<Variables, 7> kLaunchers{{
    {"Horovod", "HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_SIZE"},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MVAPICH", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_SIZE"},
    {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", ""},
    {"An MPI launcher", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"PALS", "PALS_RANKID", "", "PALS_LOCAL_SIZE"},
}};

// Takes a number off the front of `text`.
std::optional<int> take_number(std::string_view& text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  text.remove_prefix(end - text.data());
  return error == std::errc{} && value >= 0 ? std::optional(value) : std::nullopt;
}

std::optional<int> number_in(const char* variable) {
  const std::string all = first_variable({variable});
  std::string_view text = all;
  const std::optional<int> value = take_number(text);
  return text.empty() ? value : std::nullopt;
}

// A batch script runs once, but has the allocation's SLURM_NTASKS and a SLURM_PROCID of 0. Only
// srun sets the step's variables. Under `srun --pty`, the tasks without the terminal end at once.
std::optional<Launch> slurm_step() {
  const std::optional<int> task = number_in("SLURM_PROCID");
  const bool is_step = number_in("SLURM_STEP_NUM_TASKS").has_value();
  const char* const size = is_step ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
  const int tasks = number_in(size).value_or(1);
  if (!task || tasks < 2 || (task == 0 && !is_step) || number_in("SLURM_PTY_PORT")) return {};
  return Launch{"srun", tasks, "SLURM_PROCID", size};
}

// "2(x3),1" stands for three nodes with two tasks each, and a fourth with one.
int slurm_local_tasks(int tasks) {
  const std::string list = first_variable(
      {"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE", "SLURM_NTASKS_PER_NODE"});
  std::string_view text = list;
  int node = number_in("SLURM_NODEID").value_or(0);
  while (const std::optional<int> count = take_number(text)) {
    int nodes = 1;
    if (text.starts_with("(x")) {
      text.remove_prefix(2);
      nodes = take_number(text).value_or(1);
    }
    const size_t comma = text.find(',');
    if (node < nodes || comma == std::string_view::npos) return std::min(*count, tasks);
    node -= nodes;
    text.remove_prefix(comma + 1);
  }
  return static_cast<int>(ceil_div(tasks, std::max(1, number_in("SLURM_NNODES").value_or(1))));
}

int node_rank() { return number_in("NODE_RANK").value_or(number_in("GROUP_RANK").value_or(-1)); }

std::optional<int> told_local_tasks() {
  // torchrun's, and DeepSpeed's.
  if (const int ranks = env_integer("LOCAL_WORLD_SIZE", 0); ranks > 0) return ranks;
  if (number_in("CROSS_SIZE") && number_in("LOCAL_SIZE")) return number_in("LOCAL_SIZE");
  // Lightning gives no count for the node, but ranks that meet on the loopback are all here.
  const std::string address = first_variable({"MASTER_ADDR"});
  if (number_in("LOCAL_RANK") && node_rank() == 0 &&
      (address.empty() || address == "127.0.0.1" || address == "localhost")) {
    return number_in("WORLD_SIZE");
  }
  for (const Variables& one : kLaunchers) {
    if (const std::optional<int> tasks = number_in(one.local_size)) return tasks;
  }
  const std::optional<Launch> step = slurm_step();
  return step ? std::optional(slurm_local_tasks(step->tasks)) : std::nullopt;
}

}  // namespace

std::optional<Launch> find_launch() {
  for (const Variables& one : kLaunchers) {
    const std::optional<int> rank = number_in(one.rank);
    if (!rank) continue;
    // Without a count, this task's number and its neighbours still show that there are several.
    const std::optional<int> size = number_in(one.size);
    if (size ? size < 2 : rank == 0 && number_in(one.local_size).value_or(1) < 2) return {};
    return Launch{one.launcher, size.value_or(0), one.rank, size ? one.size : ""};
  }
  if (std::optional<Launch> step = slurm_step()) return step;
  // These come with no count, so the first task cannot be told from a lone process.
  for (const char* rank : {"RANK", "PMIX_RANK", "LOCAL_RANK"}) {
    if (number_in(rank).value_or(0) > 0) return Launch{"A launcher", 0, rank, ""};
  }
  return {};
}

int local_tasks() { return std::max(1, told_local_tasks().value_or(1)); }

std::optional<int> allotted_cores() { return number_in("SLURM_CPUS_ON_NODE"); }

std::optional<int> rank_from_node() {
  const std::optional<int> local = number_in("LOCAL_RANK");
  const int node = node_rank();
  if (!local || node < 0) return {};
  if (node == 0) return local;
  const std::optional<int> each = number_in("LOCAL_WORLD_SIZE");
  if (!each) return {};
  return static_cast<int>(std::min<int64_t>(INT32_MAX, int64_t{node} * *each + *local));
}

}  // namespace batchmill
