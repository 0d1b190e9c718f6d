#include "engine/explain.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "dataset/table.h"

namespace batchmill {
namespace {

std::string describe_order(const Planner& planner) {
  const LoaderOptions& options = planner.options();
  const auto& [order, reason] = planner.choice();
  if (options.sampler) return "the row lists given, read ahead";
  std::string text = "storage order";
  if (order.kind == Order::Kind::Exact) text = "exact shuffle";
  if (order.kind == Order::Kind::Blocks) {
    text = fmt::format("block shuffle (stratified blocks of about {} rows, in windows of {})",
                       count_text(order.block_rows), count_text(order.window_rows));
  }
  if (options.weights || options.balance) {
    text = fmt::format("{} draws with replacement, by {}",
                       options.balance ? "balanced" : "weighted", text);
  }
  return text + ", " + reason;
}

std::string describe_tokens(const TokenSurvey& survey, const Order& order) {
  const TokenBudget& options = survey.rule.options;
  std::string text =
      fmt::format("{} to at most {} tokens of '{}', about {} rows each",
                  survey.rule.packs ? "packed" : "padded", count_text(options.tokens),
                  options.field, count_text(survey.usual_rows));
  const bool by_window = order.window_rows > 0 && order.window_rows < options.section_rows;
  text += options.sort
              ? fmt::format("; sorted by length in sections of up to {} rows{}",
                            count_text(by_window ? order.window_rows : options.section_rows),
                            by_window ? ", which is one window" : "")
              : "; not sorted";
  if (survey.overlong_rows > 0) text += "; " + survey.overlong_text();
  return printable(text);
}

// About how many times an epoch decodes each stored byte of a column that is not resident.
double decodes(const Planner& planner, const ColumnCost& column) {
  const Order& order = planner.choice().order;
  const double band = column.layout.band_rows;
  const auto rows = static_cast<double>(std::max<int64_t>(1, planner.costs().rows));
  const double window = std::min(rows, static_cast<double>(planner.budget().window_bytes) /
                                           planner.budget().row_bytes(planner.costs()));
  if (band <= 1 && !column.layout.straddles) return 1;
  if (order.kind == Order::Kind::Blocks) {
    const double per_block = band / static_cast<double>(order.block_rows);
    const double passes =
        std::ceil(std::min(rows, static_cast<double>(order.window_rows)) / window);
    // A window's edge cuts a band, which both windows decode unless its rest can be carried over.
    const double carried = static_cast<double>(planner.carry_bytes()) / band /
                           planner.budget().row_bytes(planner.costs());
    const double at_edges =
        order.window_rows < planner.costs().rows && per_block <= 1
            ? std::max(0.0, 1 - carried) * band / static_cast<double>(order.window_rows)
            : 0;
    const double in_blocks = column.layout.straddles ? 1 + per_block : std::max(1.0, per_block);
    return passes * std::min(std::ceil(rows / window), in_blocks + at_edges);
  }
  if (order.kind == Order::Kind::Stored && !planner.options().sampler)
    return std::max(1.0, band / window);
  return std::max(1.0, rows / window * -std::expm1(-band * window / rows));
}

std::string field_name(const Planner& planner, const ColumnPtr& column) {
  const auto& columns = planner.dataset().table().columns;
  const auto named = std::ranges::find(columns, column, &NamedColumn::column);
  return named == columns.end() ? column->origin() : named->name;
}

std::vector<std::string> describe_columns(const Planner& planner) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < planner.costs().columns.size(); ++i) {
    const ColumnCost& cost = planner.costs().columns[i];
    std::string line =
        fmt::format("  {} ({}): {}", field_name(planner, planner.collator().columns()[i]),
                    bytes_text(cost.bytes), join(cost.layout.notes, " | "));
    if (planner.budget().resident[i]) {
      line += "; decoded once and kept";
    } else if (!cost.layout.in_memory && decodes(planner, cost) >= 1.05) {
      line += fmt::format("; decoded about {:.1f} times an epoch", decodes(planner, cost));
    }
    lines.push_back(printable(line));
  }
  return lines;
}

// About the budget that keeps all the data decoded.
double memory_for_all(const Planner& planner) {
  double total = 0;
  for (const ColumnCost& column : planner.costs().columns)
    total += static_cast<double>(column.bytes);
  return 1.7 * total +
         static_cast<double>(planner.budget().scratch + 4 * planner.costs().batch_output);
}

std::string memory_text(double bytes) {
  return fmt::format("memory=\"{}MiB\"", std::ceil(bytes / kMiB));
}

std::vector<std::string> advise(const Planner& planner) {
  const Costs& costs = planner.costs();
  const Budget& budget = planner.budget();
  const Order& order = planner.choice().order;
  const ColumnCost& heaviest = costs.columns[costs.heaviest()];
  std::vector<std::string> advice;
  if (budget.holds_everything(costs)) return advice;

  // Each window gets a little under a third of the budget.
  const auto memory_for_windows = [&](double bytes) {
    return memory_text(std::min(4 * bytes, memory_for_all(planner)));
  };
  const double band_bytes = heaviest.layout.band_rows * budget.row_bytes(costs);
  // Where one band holds all rows, as in a CSC matrix, no choice of blocks would help.
  const bool has_bands = heaviest.layout.band_rows < static_cast<double>(costs.rows);
  const double repeats = has_bands ? decodes(planner, heaviest) : 1;
  if (order.kind == Order::Kind::Exact && repeats >= 2) {
    advice.emplace_back("shuffle=True would decode each chunk about once, by mixing blocks");
  } else if (repeats >= 2) {
    advice.push_back(fmt::format(
        "a band of chunks holds {} rows ({}), so it is decoded more than once; {} would avoid "
        "that, as would chunks of fewer rows",
        count_text(std::llround(heaviest.layout.band_rows)), bytes_text(std::llround(band_bytes)),
        memory_for_windows(kWellMixedBlocks * band_bytes)));
  }
  if (has_bands && order.kind == Order::Kind::Blocks && order.window_rows < costs.rows &&
      order.window_rows / order.block_rows < kWellMixedBlocks / 2) {
    advice.push_back(fmt::format(
        "a window holds only {} blocks, which mixes sorted data poorly; {} would mix it well",
        order.window_rows / order.block_rows,
        memory_for_windows(static_cast<double>(kWellMixedBlocks * order.block_rows) *
                           budget.row_bytes(costs))));
  }
  if (planner.tokens() && order.window_rows > 0 && order.window_rows < costs.rows &&
      order.window_rows < 200 * costs.batch_rows) {
    advice.push_back(fmt::format(
        "a window fills only {} batches, so they are less full than they could be; {} would "
        "fill 1,000",
        order.window_rows / costs.batch_rows,
        memory_for_windows(1000 * static_cast<double>(costs.batch_rows) *
                           budget.row_bytes(costs))));
  }
  if (order.kind == Order::Kind::Stored && order.window_rows == 0 &&
      planner.ranks().world_size > 1 &&
      heaviest.layout.band_rows > static_cast<double>(costs.batch_rows)) {
    advice.emplace_back("ranks take turns inside each chunk, so they decode the same chunks");
  }
  if (planner.options().cache && memory_for_all(planner) > static_cast<double>(budget.memory)) {
    advice.push_back(memory_text(memory_for_all(planner)) +
                     " would keep all the data decoded between epochs, and shuffle it exactly");
  }
  return advice;
}

}  // namespace

std::string explain_plan(const Planner& planner) {
  const Budget& budget = planner.budget();
  std::string text = fmt::format("Rows: {}", count_text(planner.costs().rows));
  if (const Ranks& ranks = planner.ranks(); ranks.world_size > 1) {
    text += fmt::format(", shared by {} ranks; this is rank {}", ranks.world_size, ranks.rank);
  }
  if (const auto& tokens = planner.tokens()) {
    text += "\nBatches: " + describe_tokens(*tokens, planner.choice().order);
  }
  text += fmt::format("\nOrder: {}\nFields:\n{}\n", describe_order(planner),
                      join(describe_columns(planner), "\n", 40));
  text += fmt::format(
      "Memory: {}, of which {} kept decoded, {} x {} windows, {} batches, {} scratch\n",
      bytes_text(budget.memory), bytes_text(budget.resident_bytes), budget.windows,
      bytes_text(budget.window_bytes), bytes_text(budget.output), bytes_text(budget.scratch));
  const Reading reading = planner.reading();
  text += fmt::format("Threads: {}", reading.threads);
  if (reading.readers < reading.threads) {
    text += fmt::format(", of which the scratch lets {} read at once", reading.readers);
  }
  for (const std::string& line : advise(planner)) text += "\nHint: " + line;
  return text;
}

}  // namespace batchmill
