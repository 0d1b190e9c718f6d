#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "core/text.h"
#include "dataset/table.h"
#include "engine/planner.h"

namespace batchmill {
namespace {

int64_t packed_size(const CostModel& model, const ColumnCost& cost) {
  return std::llround(cost.record_bytes * static_cast<double>(model.costs.rows));
}

std::vector<std::string> describe_columns(const Table& table, const CostModel& model,
                                          const Order& order) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < model.columns.size(); ++i) {
    const ColumnCost& cost = model.costs.columns[i];
    const auto named = std::ranges::find(table.columns, model.columns[i], &NamedColumn::column);
    std::string line = fmt::format(
        "  {} ({}): {}", named == table.columns.end() ? model.columns[i]->origin() : named->name,
        bytes_text(cost.bytes), join(cost.layout.notes, " | "));
    if (cost.record_bytes < cost.row_bytes) {
      line += "; packs to about " + bytes_text(packed_size(model, cost));
    }
    if (model.budget.resident[i]) {
      line += model.budget.packs(i) ? "; decoded once and kept packed" : "; decoded once and kept";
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
  for (const ColumnCost& column : model.costs.columns) {
    total +=
        std::min(static_cast<double>(column.bytes),
                 1.06 * static_cast<double>(packed_size(model, column) + 8 * model.costs.rows));
  }
  return 1.7 * total + static_cast<double>(model.budget.scratch + 4 * model.costs.batch_output);
}

std::string memory_text(double bytes) {
  return fmt::format("memory=\"{}MiB\"", std::ceil(bytes / kMiB));
}

// The blocks that one batch can draw on; 0 if the order has none, or mixes all of them.
int64_t blocks_in_reach(const CostModel& model, const Order& order) {
  const int64_t rows = order.window_rows + order.span_rows;
  return order.block_rows > 0 && rows < model.costs.rows
             ? std::max<int64_t>(1, rows / order.block_rows)
             : 0;
}

// The budget that mixes `blocks` blocks at a time, as their rows grow in step with it. Blocks that
// had to split chunks are whole chunks by then.
std::string memory_to_mix(const CostModel& model, const Order& order, int64_t blocks) {
  const int64_t block_rows = std::max(order.block_rows, model.heaviest().chunk_rows());
  const int64_t factor = ceil_div(blocks * block_rows, order.window_rows + order.span_rows);
  return memory_text(
      std::min(static_cast<double>(model.budget.memory) * static_cast<double>(factor),
               memory_for_all(model)));
}

std::string poor_mixing(const CostModel& model, const Order& order) {
  return fmt::format(
      "a batch draws on only {} blocks, which mixes sorted data poorly; {} would mix it well",
      blocks_in_reach(model, order), memory_to_mix(model, order, kWellMixedBlocks));
}

std::string describe_mixing(const CostModel& model, const Order& order) {
  const int64_t blocks = blocks_in_reach(model, order);
  if (blocks == 0) return "";
  return fmt::format(
      "\nMixing: batches draw on about {} of the {} blocks at a time, so data that is sorted into "
      "up to {} labels mixes about as well as in an exact shuffle",
      count_text(blocks), count_text(ceil_div(model.costs.rows, order.block_rows)),
      count_text(std::max<int64_t>(1, blocks / 2)));
}

std::string describe_memory(const Budget& budget) {
  const std::string windows =
      fmt::format("{} x {}", budget.windows, bytes_text(budget.window_bytes));
  const std::string rows =
      budget.pool.bytes > 0
          ? fmt::format("{} pool, {} decoding", bytes_text(budget.pool.bytes), windows)
          : windows + " windows";
  return fmt::format("{}, of which {} kept decoded, {}, {} batches, {} scratch",
                     bytes_text(budget.memory), bytes_text(budget.resident_bytes), rows,
                     bytes_text(budget.output), bytes_text(budget.scratch));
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
        "a row of chunks holds {} rows ({}), so it is decoded more than once; {} would avoid "
        "that, as would chunks of fewer rows",
        count_text(std::llround(chunk)), bytes_text(std::llround(model.bytes_of(chunk))),
        memory_for(kWellMixedBlocks * chunk)));
  }
  if (const int64_t blocks = blocks_in_reach(model, order); has_chunks && blocks > 0) {
    if (blocks < kWellMixedBlocks / 2) {
      advice.push_back(poor_mixing(model, order));
    } else if (order.kind == Order::Kind::Rolling && blocks < costs.batch_rows &&
               2 * (order.span_rows / blocks) * costs.batch_rows < costs.rows) {
      advice.push_back(memory_to_mix(model, order, costs.batch_rows) +
                       " would give each row of a batch a block of its own");
    }
  }
  const double held = model.budget.pool.bytes > 0 ? model.pool_rows() : model.window_rows();
  const double excess = static_cast<double>(costs.waiting.most) / std::max(1.0, held);
  if (excess > 1 && order.kind != Order::Kind::Exact) {
    advice.push_back(fmt::format(
        "if the groups are scattered, up to {} rows wait for their runs to fill, and those that "
        "find no room are decoded again; shorter runs or {} would avoid that",
        count_text(costs.waiting.most),
        memory_text(
            std::min(memory_for_all(model), 1.5 * excess * static_cast<double>(options.memory)))));
  }
  const bool has_windows = order.window_rows > 0 && order.window_rows < costs.rows;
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
  // Ranks that were given blocks read their own, however much memory they have.
  const bool asks_blocks = std::holds_alternative<BlockShuffle>(options.shuffle);
  if (options.cache && !(asks_blocks && planner.ranks().world_size > 1) &&
      memory_for_all(model) > static_cast<double>(options.memory)) {
    const bool turns_exact = order.block_rows > 0 && !asks_blocks && !draws_rows(options);
    advice.push_back(fmt::format("{} would keep all the data decoded between epochs{}",
                                 memory_text(memory_for_all(model)),
                                 turns_exact ? ", and shuffle it exactly" : ""));
  }
  if (!options.disk_cache && (model.heaviest().shares_chunks() || model.heaviest().layout.remote) &&
      model.columns[costs.heaviest()]->identity().known()) {
    int64_t bytes = 0;
    for (const ColumnCost& cost : costs.columns) {
      if (!cost.layout.in_memory) bytes += std::min(cost.bytes, packed_size(model, cost));
    }
    advice.push_back(fmt::format(
        "cache=bm.DiskCache(folder) would decode the data once, into about {} on disk, and make "
        "shuffle=\"exact\" cheap",
        bytes_text(bytes)));
  }
  return advice;
}

}  // namespace

void Planner::warn_of_poor_mixing() const {
  constexpr int64_t kTolerableBlocks = 8;
  const int64_t blocks = blocks_in_reach(model_, choice_.order);
  if (blocks > 0 && blocks < kTolerableBlocks && ranks_.rank == 0) {
    warn("shuffle=True: " + poor_mixing(model_, choice_.order));
  }
}

std::string Planner::explain() const {
  const Order order = read_order(choice_.order);
  const CostModel model =
      expects_whole_cache() ? over_whole_cache(model_) : model_.for_order(order);
  const auto& [columns, costs, budget, cores, reading] = model;
  std::string text = fmt::format("Rows: {}", count_text(costs.rows));
  if (ranks_.world_size > 1) {
    text += fmt::format(", shared by {} ranks; this is rank {}", ranks_.world_size, ranks_.rank);
  }
  text += "\nBatches: " + batching_.text(choice_.order);
  if (batching_.cut) text += "\nOrder: " + sampling(choice_.order).text + ", " + choice_.reason;
  text += describe_mixing(model, order);
  text += "\nFields:\n" + join(describe_columns(dataset_.table(), model, order), "\n", 40);
  text += "\nMemory: " + describe_memory(budget) + "\n";
  if (disk_cache_) text += explain_cache() + "\n";
  text += fmt::format("Threads: {}", reading.threads);
  if (reading.readers < reading.threads) {
    text += fmt::format(", of which the scratch lets {} read at once", reading.readers);
  }
  for (const std::string& line : advise(*this, model, order)) text += "\nHint: " + line;
  return text;
}

}  // namespace batchmill
