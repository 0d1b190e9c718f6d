#include "core/launcher.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>

#include "core/host.h"

namespace batchmill {
namespace {

using Variables = std::map<std::string, std::string>;

int under(const Variables& variables, int (*ask)() = local_tasks) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const int answer = ask();
  for (const auto& [name, value] : variables) unsetenv(name.c_str());
  return answer;
}

Variables srun(int node) {
  return {{"SLURM_PROCID", "0"},
          {"SLURM_STEP_NUM_TASKS", "14"},
          {"SLURM_STEP_TASKS_PER_NODE", "4(x2),5,1"},
          {"SLURM_NODEID", std::to_string(node)}};
}

TEST(Launcher, CountsTheTasksOnThisNode) {
  EXPECT_EQ(under({}), 1);
  EXPECT_EQ(under(srun(0)), 4);
  EXPECT_EQ(under(srun(1)), 4);
  EXPECT_EQ(under(srun(2)), 5);
  EXPECT_EQ(under(srun(3)), 1);
  EXPECT_EQ(under({{"SLURM_PROCID", "1"}, {"SLURM_NTASKS", "6"}, {"SLURM_NNODES", "2"}}), 3);
  EXPECT_EQ(under({{"OMPI_COMM_WORLD_LOCAL_SIZE", "3"}}), 3);
  EXPECT_EQ(under({{"MPI_LOCALNRANKS", "3"}, {"LOCAL_WORLD_SIZE", "8"}}), 8);
}

TEST(Launcher, LeavesABatchScriptAllItsCores) {
  EXPECT_EQ(under({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_TASKS_PER_NODE", "4"}}),
            1);
}

TEST(Launcher, CountsLightningsRanksOnlyIfAllAreHere) {
  Variables lightning{{"LOCAL_RANK", "1"}, {"NODE_RANK", "0"}, {"WORLD_SIZE", "16"}};
  lightning["MASTER_ADDR"] = "127.0.0.1";
  EXPECT_EQ(under(lightning), 16);
  lightning["MASTER_ADDR"] = "first-node";
  EXPECT_EQ(under(lightning), 1);
}

TEST(Launcher, HasLocalTasksShareTheCores) {
  const int alone = usable_threads();
  Variables tasks = srun(0);
  tasks["SLURM_CPUS_ON_NODE"] = "1";
  EXPECT_EQ(under(tasks, usable_threads), std::max(1, alone / 4));
}

}  // namespace
}  // namespace batchmill
