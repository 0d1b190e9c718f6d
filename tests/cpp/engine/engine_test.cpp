#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <thread>

#include "batchmill/batchmill.h"
#include "core/random.h"
#include "sample_file.h"

namespace batchmill {
namespace {

constexpr int64_t kRows = 1500;
constexpr int64_t kWidth = 40;

Dataset counting_dataset() { return open({counting_file({kRows, kWidth}, {10, 16})}); }

LoaderOptions streaming(uint64_t seed = 0) {
  return {
      .batch_size = 16, .shuffle = Shuffle::Auto, .seed = seed, .memory = 200'000, .threads = 3};
}

// Checks that each row of the rest of an epoch has its own values, and adds it to `served`.
void check_rows(Epoch& epoch, std::vector<int64_t>& served) {
  for (const Batch& batch : epoch) {
    const auto* value = batch.array("x").values<std::int32_t>().data();
    for (const int64_t row : batch.rows.values<int64_t>()) {
      for (int64_t i = 0; i < kWidth; ++i) ASSERT_EQ(*value++, row * kWidth + i);
      served.push_back(row);
    }
  }
}

// The number of distinct rows that the rest of an epoch gives with their right values.
size_t right_rows(Epoch& epoch) {
  std::vector<int64_t> served;
  check_rows(epoch, served);
  return std::set(served.begin(), served.end()).size();
}

TEST(Engine, ManyLoadersShareADataset) {
  const Dataset dataset = counting_dataset();
  std::vector<std::jthread> threads(6);
  for (size_t seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([&dataset, seed] {
      Epoch epoch = Loader(dataset, streaming(seed)).epoch();
      EXPECT_EQ(right_rows(epoch), kRows);
    });
  }
}

TEST(Engine, ABatchOutlivesALoaderDroppedMidEpoch) {
  const Dataset dataset = counting_dataset();
  for (int steps = 1; steps < 20; ++steps) {
    std::optional<Batch> kept;
    {
      Epoch epoch = Loader(dataset, streaming()).epoch();
      for (int step = 0; step < steps; ++step) kept = epoch.next();
    }
    EXPECT_EQ(kept->array("x").values<std::int32_t>()[0], kept->rows.values<int64_t>()[0] * kWidth);
  }
}

TEST(Engine, ALoaderCanBeWatchedFromAnotherThread) {
  Loader loader(counting_dataset(), streaming());
  const std::jthread watcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_LE(loader.stats().rows, kRows);
      EXPECT_THAT(loader.save_state(), testing::HasSubstr("epoch"));
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  Epoch epoch = loader.epoch();
  EXPECT_EQ(right_rows(epoch), kRows);
}

TEST(Engine, AForkedChildFinishesARunningEpoch) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers' own locks do not survive a fork while threads run";
#endif
  Epoch epoch = Loader(counting_dataset(), streaming()).epoch();
  ASSERT_TRUE(epoch.next());
  const pid_t child = fork();
  const size_t rows = right_rows(epoch);
  if (child == 0) _exit(rows == kRows - 16 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(rows, kRows - 16);
}

TEST(Engine, DamagedChunksGiveAnErrorAndNeverWrongRows) {
  constexpr int64_t kChunkRows = kRows / 30;
  const SourcePtr whole = counting_file({kRows, kWidth}, {kChunkRows, kWidth});
  std::vector<int64_t> order;
  Epoch undamaged = Loader(open({whole}), streaming()).epoch();
  check_rows(undamaged, order);
  Random random(3);
  for (int trial = 0; trial < 20; ++trial) {
    const Array bytes = bytes_of(*whole);
    // The chunks fill the second half of the file.
    bytes.values<std::uint8_t>()[bytes.size() - 1 - random.below(bytes.size() / 2)] ^= 0x10;
    const Dataset dataset = open({memory_source(bytes.data, bytes.size())});
    Epoch epoch = Loader(dataset, streaming()).epoch();
    std::vector<int64_t> served;
    ASSERT_THROW(check_rows(epoch, served), FormatError);
    // Every batch before the first that needs the damaged chunk has come, and no other.
    EXPECT_TRUE(std::ranges::equal(served, std::span(order).first(served.size())));
    const auto rest = std::span(order).subspan(served.size());
    EXPECT_THROW(dataset.read(rest.first(std::min<size_t>(16, rest.size()))), FormatError);
  }
}

TEST(Engine, SizesAreReadInBinaryAndDecimalUnits) {
  EXPECT_EQ(parse_bytes("256MiB"), 256 << 20);
  EXPECT_EQ(parse_bytes("1.5 gb"), 1'500'000'000);
  EXPECT_EQ(parse_bytes("4096"), 4096);
  for (const char* text : {"", "MiB", "0", "3 parsecs", "1e30B", "nan", "2iB"}) {
    EXPECT_THROW(parse_bytes(text), ValueError) << text;
  }
}

// The Python tests compare the values. This takes the same real files past the sanitizers.
TEST(Engine, EveryCorpusFileIsReadOrRefused) {
  const char* corpus = std::getenv("BATCHMILL_CORPUS");
  if (!corpus) GTEST_SKIP() << "BATCHMILL_CORPUS is not set";
  set_message_handler([](Severity, const std::string&) {});
  int read = 0;
  const auto try_reading = [&](const std::string& path, const OpenOptions& options) {
    try {
      const Dataset dataset = open(path, options);
      Loader loader(dataset.slice(0, std::min<int64_t>(dataset.size(), 64)), {.batch_size = 32});
      for (const Batch& batch : loader.epoch()) read += batch.size() > 0 ? 1 : 0;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(path));
    }
  };
  for (const FileContents& file : inspect({std::string(corpus) + "/singlecell"}))
    try_reading(file.name, {});
  for (const auto& entry : std::filesystem::directory_iterator(std::string(corpus) + "/hdf5")) {
    std::vector<StoredItem> items;
    try {
      items = inspect({entry.path()})[0].items;
    } catch (const FormatError&) {
      continue;
    }
    items.resize(std::min<size_t>(items.size(), 20));
    for (const StoredItem& item : items) try_reading(entry.path(), {.fields = {{item.path}}});
  }
  set_message_handler(nullptr);
  EXPECT_GT(read, 200);
}

}  // namespace
}  // namespace batchmill
