// The engine alone, on supplies and budgets that a test chooses.

#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "dataset/table.h"
#include "engine/engine.h"

namespace batchmill {
namespace {

using Lists = std::vector<std::vector<int64_t>>;
using testing::ElementsAreArray;

constexpr int64_t kWorkerRows = 16;

// Row i holds 1000 + i.
class Numbers final : public Column {
 public:
  explicit Numbers(int64_t damaged_row = -1)
      : Column(Field{.dtype = DType::Int64}, kWorkerRows, "numbers"), damaged_row_(damaged_row) {}

  Layout layout() const override { return {}; }
  Blocks blocks(int64_t /*block_rows*/) const override { return {{kWorkerRows / 2, kWorkerRows}}; }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    for (const Run run : runs) {
      job.add([this, run, rows = target.rows](Scratch&) {
        for (int64_t i = 0; i < run.count; ++i) {
          if (run.row + i == damaged_row_) fail<FormatError>("row {} is damaged", damaged_row_);
          *reinterpret_cast<int64_t*>(rows.at(run.slot + i)) = 1000 + run.row + i;
        }
      });
    }
  }

 private:
  int64_t damaged_row_;
};

std::shared_ptr<EngineSetup> setup_for(const ColumnPtr& column, int64_t pool_bytes,
                                       const CollateOptions& options = {}) {
  const auto setup = std::make_shared<EngineSetup>();
  setup->collator = std::make_shared<const Collator>(Table::of({{"x", column}}), options);
  setup->costs.rows = kWorkerRows;
  setup->costs.batch_rows = 2;
  setup->costs.columns.resize(1);
  setup->budget.memory = setup->budget.output = setup->budget.window_bytes = kMiB;
  setup->budget.resident = {false};
  setup->reading.threads = setup->reading.readers = 3;
  setup->resident = std::make_shared<Resident>(Resident{std::vector<Resident::Kept>(1)});
  setup->window_bytes = 64 * kKiB;
  setup->budget.pool = {.bytes = pool_bytes, .record_bytes = 8, .reach = kWorkerRows, .lead = 4};
  setup->blocks = std::make_shared<Blocks>(column->blocks(0));
  setup->meter = std::make_shared<TrafficMeter>();
  return setup;
}

// Two batches to a window.
BatchSource source_of(const Lists& lists) {
  std::vector<PlannedBatch> batches;
  for (const auto& rows : lists)
    batches.push_back({.rows = rows, .ends_window = batches.size() % 2 == 1});
  return [batches]() mutable { return std::exchange(batches, {}); };
}

void expect_batches(Engine& engine, const Lists& lists) {
  for (std::vector<int64_t> expected : lists) {
    for (int64_t& row : expected) row += 1000;
    const Batch batch = engine.next().value().batch;
    const auto values = batch.array("x").values<int64_t>();
    EXPECT_THAT(std::vector(values.begin(), values.end()), ElementsAreArray(expected));
  }
}

// With windows, with a pool that holds everything, and with pools that hold three rows and none.
class Supplies : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(PoolBytes, Supplies, testing::Values(0, kMiB, 24, 1));

TEST_P(Supplies, RepeatedRowsAndEmptyBatchesComeAsPlanned) {
  const Lists lists{{10, 11}, {12, 13, 12}, {}, {6, 7, 8}, {9, 14}, {10, 0, 15, 10}};
  Engine engine(setup_for(std::make_shared<Numbers>(), GetParam()), source_of(lists));
  expect_batches(engine, lists);
  EXPECT_FALSE(engine.next());
}

TEST_P(Supplies, DamageInRowsThatAreReadEarlyComesWithTheirBatch) {
  Engine engine(setup_for(std::make_shared<Numbers>(7), GetParam()),
                source_of({{0, 1}, {2, 9}, {4, 5}, {6, 7}, {3, 8}}));
  expect_batches(engine, {{0, 1}, {2, 9}, {4, 5}});
  EXPECT_THROW(engine.next(), FormatError);
  EXPECT_THROW(engine.next(), FormatError);
}

// Counts the rows that are gathered.
class Counter final : public Transform, public Step, public std::enable_shared_from_this<Counter> {
 public:
  Counter() : Transform("x") {}
  std::string describe() const override { return "Counter"; }
  void attach(FieldPipeline& pipeline) const override {
    pipeline.add({shared_from_this(), pipeline.field});
  }

  bool apply(const Row& /*row*/, std::byte* /*out*/) const override {
    ++rows;
    return false;
  }

  mutable std::atomic<int> rows = 0;
};

TEST_P(Supplies, NoMoreBatchesWaitThanTheBudgetHolds) {
  const auto counter = std::make_shared<Counter>();
  const auto setup = setup_for(std::make_shared<Numbers>(), GetParam(), {{counter}});
  setup->budget.output = 2 * weigh({{0}}, 0, *setup).output_bytes;
  Engine engine(setup, source_of(Lists(12, {0})));
  for (int taken = 1; taken <= 4; ++taken) {
    ASSERT_TRUE(engine.next());
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_LE(counter->rows, taken + 2);
  }
}

}  // namespace
}  // namespace batchmill
