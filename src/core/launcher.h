#pragma once

#include <optional>
#include <string_view>

/// What a launcher's environment says about the other processes of a job. A variable that is not a
/// number counts as unset.
namespace batchmill {

/// A launcher that started several tasks, without saying that they are the ranks of one training.
struct Launch {
  std::string_view launcher;
  int tasks = 0;
  /// The variables with this task's number and the number of tasks. The second may be empty.
  std::string_view rank_variable;
  std::string_view size_variable;
};

/// Nothing for a single task, and for a batch script or a shell inside a larger allocation.
std::optional<Launch> find_launch();

/// The job's processes on this machine, or 1 if no launcher tells.
int local_tasks();

/// The cores that a scheduler gave all those processes together.
std::optional<int> allotted_cores();

/// This process's rank under a launcher that sets LOCAL_RANK but no RANK, as Lightning's does.
/// Nothing on a later node, unless the size of the earlier ones is known.
std::optional<int> rank_from_node();

}  // namespace batchmill
