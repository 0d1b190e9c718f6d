#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "dataset/table.h"
#include "engine/planner.h"

namespace batchmill {
namespace {

std::vector<std::string> describe_columns(const Table& table, const CostModel& model,
                                          const Order& order) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < model.columns.size(); ++i) {
    const ColumnCost& cost = model.costs.columns[i];
    const auto named = std::ranges::find(table.columns, model.columns[i], &NamedColumn::column);
    std::string line = fmt::format(
        "  {} ({}): {}", named == table.columns.end() ? model.columns[i]->origin() : named->name,
        bytes_text(cost.bytes), join(cost.layout.notes, " | "));
    if (model.budget.resident[i]) {
      line += "; decoded once and kept";
    } else if (const double times = model.decodes(order, i);
               !cost.layout.in_memory && times >= 1.05) {
      line += fmt::format("; decoded about {:.1f} times an epoch", times);
    }
    lines.push_back(printable(line));
  }
  return lines;
}

// About the budget that keeps all the data decoded.
double memory_for_all(const CostModel& model) {
  double total = 0;
  for (const ColumnCost& column : model.costs.columns) total += static_cast<double>(column.bytes);
  return 1.7 * total + static_cast<double>(model.budget.scratch + 4 * model.costs.batch_output);
}

std::string memory_text(double bytes) {
  return fmt::format("memory=\"{}MiB\"", std::ceil(bytes / kMiB));
}

std::vector<std::string> advise(const Planner& planner, const CostModel& model,
                                const Order& order) {
  const Costs& costs = model.costs;
  const LoaderOptions& options = planner.options();
  const double chunk = model.heaviest().layout.chunk_rows;
  std::vector<std::string> advice;
  if (model.holds_everything()) return advice;

  // Each window gets a little under a third of the budget.
  const auto memory_for = [&](auto window_rows) {
    return memory_text(
        std::min(4 * model.bytes_of(static_cast<double>(window_rows)), memory_for_all(model)));
  };
  // Where one chunk holds all rows, as in a CSC matrix, no choice of blocks would help.
  const bool has_chunks = chunk < static_cast<double>(costs.rows);
  const double repeats = has_chunks ? model.decodes(order, costs.heaviest()) : 1;
  if (order.kind == Order::Kind::Exact && !options.sampler && repeats >= 2) {
    advice.emplace_back("shuffle=True would decode each chunk about once, by mixing blocks");
  } else if (order.kind == Order::Kind::Stored && repeats >= 2 && chunk < model.window_rows()) {
    advice.emplace_back(
        "the view scatters each chunk's rows; sorted rows, or shuffle=True, would not");
  } else if (repeats >= 2) {
    advice.push_back(fmt::format(
        "a band of chunks holds {} rows ({}), so it is decoded more than once; {} would avoid "
        "that, as would chunks of fewer rows",
        count_text(std::llround(chunk)), bytes_text(std::llround(model.bytes_of(chunk))),
        memory_for(kWellMixedBlocks * chunk)));
  }
  const bool has_windows = order.window_rows > 0 && order.window_rows < costs.rows;
  if (has_chunks && has_windows && order.kind == Order::Kind::Blocks &&
      order.window_rows / order.block_rows < kWellMixedBlocks / 2) {
    advice.push_back(fmt::format(
        "a window holds only {} blocks, which mixes sorted data poorly; {} would mix it well",
        order.window_rows / order.block_rows, memory_for(kWellMixedBlocks * order.block_rows)));
  }
  if (token_rule(options) && has_windows && order.window_rows < 200 * costs.batch_rows) {
    advice.push_back(fmt::format(
        "a window fills only {} batches, so they are less full than they could be; {} would "
        "fill 1,000",
        order.window_rows / costs.batch_rows, memory_for(1000 * costs.batch_rows)));
  }
  if (order == Order{} && planner.ranks().world_size > 1 &&
      chunk > static_cast<double>(costs.batch_rows)) {
    advice.emplace_back("ranks take turns inside each chunk, so they decode the same chunks");
  }
  if (options.cache && memory_for_all(model) > static_cast<double>(options.memory)) {
    advice.push_back(memory_text(memory_for_all(model)) +
                     " would keep all the data decoded between epochs, and shuffle it exactly");
  }
  return advice;
}

}  // namespace

std::string Planner::explain() const {
  const auto& [columns, costs, budget, reading] = model_;
  std::string text = fmt::format("Rows: {}", count_text(costs.rows));
  if (ranks_.world_size > 1) {
    text += fmt::format(", shared by {} ranks; this is rank {}", ranks_.world_size, ranks_.rank);
  }
  text += "\nBatches: " + batching_.text(choice_.order);
  if (batching_.cut) text += "\nOrder: " + sampling(choice_.order).text + ", " + choice_.reason;
  text += "\nFields:\n" + join(describe_columns(dataset_.table(), model_, read_order()), "\n", 40);
  text += fmt::format(
      "\nMemory: {}, of which {} kept decoded, {} x {} windows, {} batches, {} scratch\n",
      bytes_text(budget.memory), bytes_text(budget.resident_bytes), budget.windows,
      bytes_text(budget.window_bytes), bytes_text(budget.output), bytes_text(budget.scratch));
  if (disk_cache_) text += explain_cache() + "\n";
  text += fmt::format("Threads: {}", reading.threads);
  if (reading.readers < reading.threads) {
    text += fmt::format(", of which the scratch lets {} read at once", reading.readers);
  }
  for (const std::string& line : advise(*this, model_, read_order())) text += "\nHint: " + line;
  return text;
}

}  // namespace batchmill
