#include <gmock/gmock.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "batchmill/batchmill.h"
#include "cache/cache_support.h"
#include "cache/cached_column.h"
#include "cache/facts.h"
#include "dataset/adapted_columns.h"
#include "dataset/memory_columns.h"
#include "dataset/table.h"

namespace batchmill::cache {
namespace {

using codec::Unselected;
using Numbers = std::vector<int64_t>;

constexpr int64_t kRows = 12;

// Row r has 10 r elements.
Array offsets() {
  Numbers starts{0};
  for (int64_t row = 0; row < kRows; ++row) starts.push_back(starts.back() + 10 * row);
  return Array::copy_of(starts);
}

// Its rows take each form of a packed row in turn, some with exceptions.
Csr sparse() {
  std::vector<float> values;
  Numbers indices;
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t i = 0; i < 10 * row; ++i) {
      const auto count = static_cast<float>(i == 5 ? 1000 : i % 7 + 1);
      values.push_back(row % 3 == 0   ? count
                       : row % 3 == 1 ? count / 8
                                      : static_cast<float>(i) / 3 + 0.1F);
      indices.push_back(row % 2 == 0 ? 3 * i + (i > 8 ? 1000 : 0) : 1999 - i);
    }
  }
  return {Array::copy_of(values), Array::copy_of(indices), offsets(), 2000};
}

std::vector<std::pair<std::string, Value>> fixture_fields() {
  std::vector<std::string> texts(kRows);
  for (int row = 0; row < kRows; ++row) texts[row].assign(row, static_cast<char>('a' + row));
  return {{"dense", Array::copy_of(numbers_below(3 * kRows)).reshaped({kRows, 3})},
          {"sparse", sparse()},
          {"ragged", Ragged{Array::copy_of(numbers_below(5 * kRows * (kRows - 1))), offsets()}},
          {"string", Strings::copy_of(texts)}};
}

// The values of all rows, and the indices of sparse ones.
std::string bytes_of(const Column& column) {
  const Rows rows = read_range(column, 0, column.rows());
  std::string bytes(reinterpret_cast<const char*>(rows.at(0)), rows.at(rows.count) - rows.at(0));
  if (rows.indices) {
    bytes.append(reinterpret_cast<const char*>(rows.indices.get()),
                 rows.offsets()[rows.count] * item_size(rows.index_dtype));
  }
  return bytes;
}

class Cache : public testing::Test {
 protected:
  CacheFolderPtr folder() const {
    return std::make_shared<CacheFolder>(temporary.path(), std::nullopt);
  }

  TemporaryFolder temporary;
};

TEST_F(Cache, ReadsTheEntriesOfFormatOne) {
  std::filesystem::copy(BATCHMILL_TEST_DATA "/disk-cache-1", temporary.path());
  for (const auto& [name, value] : fixture_fields()) {
    const ColumnPtr plain = memory_column(value, name);
    const auto source = std::make_shared<KnownColumn>(name, plain);
    EXPECT_EQ(bytes_of(*cached_column(folder(), source, Unselected::Keep)), bytes_of(*plain));
    EXPECT_EQ(source->rows_read, 0) << name;
  }
}

TEST_F(Cache, NoFlippedBitInAnEntryChangesARow) {
  const ColumnPtr plain = memory_column(Array::copy_of(numbers_below(6)).reshaped({3, 2}), "x");
  const auto source = std::make_shared<KnownColumn>("x", plain);
  const auto read = [&] { return bytes_of(*cached_column(folder(), source, Unselected::Keep)); };
  read();
  const std::string path = folder()->entry_paths().at(0);
  std::ifstream file(path);
  const std::string sound{std::istreambuf_iterator<char>(file), {}};
  for (size_t at = 0; at < sound.size(); at = at == 47 ? 512 : at + 1) {
    std::string damaged = sound;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    std::ofstream(path) << damaged;
    ASSERT_EQ(read(), bytes_of(*plain)) << at;
    const int64_t rows_read = source->rows_read;
    ASSERT_EQ(read(), bytes_of(*plain)) << at;
    ASSERT_EQ(source->rows_read, rows_read) << "byte " << at << " was not mended";
  }
}

TEST_F(Cache, EntriesThatWereLeftOutComeBackIgnoredAndKeepTheSum) {
  std::vector<std::int32_t> map(2000, -1);
  map[3] = 0;
  const auto source = std::make_shared<KnownColumn>("x", memory_column(sparse(), "x"));
  const ColumnPtr one_gene =
      with_columns(source, std::make_shared<const std::vector<std::int32_t>>(map),
                   std::make_shared<const std::vector<std::string>>(1, "gene"));
  // Row 6 holds counts: 1 to 7 over and over, with 1000 in place of the first 6.
  const float total = 8 * 28 + 10 - 6 + 1000;
  for (const auto& [unselected, sum] :
       {std::pair(Unselected::Drop, 2.0F), {Unselected::Sum, total}}) {
    const ColumnPtr cached = cached_column(folder(), one_gene, unselected);
    read_range(*cached, 6, 7);
    const int64_t rows_read = source->rows_read;
    const Rows row = read_range(*cached, 6, 7);
    EXPECT_EQ(source->rows_read, rows_read);
    const std::span values(reinterpret_cast<const float*>(row.at(0)), 60);
    const std::span indices(reinterpret_cast<const std::uint16_t*>(row.indices.get()), 60);
    EXPECT_EQ(std::pair(indices[0], values[0]), std::pair(std::uint16_t{0}, 2.0F));
    EXPECT_EQ(std::ranges::count(indices, kIgnored<std::uint16_t>), 59);
    EXPECT_EQ(std::accumulate(values.begin(), values.end(), 0.0F), sum);
  }
}

TEST_F(Cache, LoadersOnManyThreadsStoreEachRowOnce) {
  constexpr int64_t kMany = 3000;
  const auto source = std::make_shared<KnownColumn>(
      "x", memory_column(Array::copy_of(numbers_below(16 * kMany)).reshaped({kMany, 16}), "x"));
  const auto epoch = [&](uint64_t seed) {
    Loader loader(Dataset(Table::of({{"x", source}})), {.batch_size = 20,
                                                        .shuffle = BlockShuffle{10, 200},
                                                        .seed = seed,
                                                        .memory = 200 * kKiB,
                                                        .threads = 3,
                                                        .disk_cache = DiskCache{temporary.path()}});
    for (const Batch& batch : loader.epoch()) {
      for (int64_t i = 0; i < batch.size(); ++i) {
        ASSERT_EQ(batch.array("x").values<int64_t>()[16 * i + 15],
                  16 * batch.rows.values<int64_t>()[i] + 15);
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (const uint64_t seed : {0, 0, 1, 2}) threads.emplace_back(epoch, seed);
  }
  EXPECT_EQ(std::filesystem::file_size(folder()->entry_paths().at(0)), 512 + kMany * (16 + 128));
  source->rows_read = 0;
  bytes_of(*cached_column(folder(), source, Unselected::Keep));
  EXPECT_EQ(source->rows_read, 0);
}

class Versioned final : public ByteSource {
 public:
  explicit Versioned(std::string version) : version_(std::move(version)) {}
  std::string name() const override { return "versioned"; }
  int64_t size() const override { return 0; }
  void read(int64_t /*offset*/, std::span<std::byte> /*out*/) const override {}
  std::string validator() const override { return version_; }

 private:
  std::string version_;
};

TEST_F(Cache, AFactLastsUntilItsSourceChangesOrItIsDamaged) {
  const auto about = [](const char* version) { return Identity::of("fact", Versioned(version)); };
  const std::vector<std::byte> bytes(100, std::byte{7});
  EXPECT_FALSE(load_fact(folder(), about("a")));
  store_fact(folder(), about("a"), "label", bytes);
  EXPECT_EQ(load_fact(folder(), about("a")), bytes);
  EXPECT_FALSE(load_fact(folder(), Identity::of("other fact", Versioned("a"))));
  EXPECT_FALSE(load_fact(folder(), about("b")));

  store_fact(folder(), about("b"), "label", {});
  store_fact(folder(), about(""), "label", bytes);
  EXPECT_EQ(load_fact(folder(), about("b")), std::vector<std::byte>());
  EXPECT_FALSE(load_fact(folder(), about("a")));
  EXPECT_FALSE(load_fact(folder(), about("")));
  ASSERT_EQ(folder()->entry_paths().size(), 1);

  store_fact(folder(), about("b"), "label", bytes);
  EXPECT_EQ(load_fact(folder(), about("b")), bytes);
  std::fstream(folder()->entry_paths()[0]).seekp(-1, std::ios::end).put(8);
  EXPECT_FALSE(load_fact(folder(), about("b")));
}

// A folder for thousands of files takes long to list. A file that is put there without the ledger
// shows who has listed it.
TEST(CacheLedger, AUserListsTheFolderOnceEvenIfItAddsNothing) {
  const TemporaryFolder temporary;
  const auto user = [&] { return std::make_shared<CacheFolder>(temporary.path(), 64 * kKiB); };
  const auto stores = [](const CacheFolderPtr& folder, std::string_view name) {
    store_fact(folder, Identity::of(name), "label", std::vector<std::byte>(100));
    return load_fact(folder, Identity::of(name)).has_value();
  };
  ASSERT_TRUE(stores(user(), "first"));
  const CacheFolderPtr rewriting = user();
  ASSERT_TRUE(stores(rewriting, "first"));
  File::open_to_write(rewriting->entry_path(0)).resize(64 * kKiB);
  EXPECT_TRUE(stores(rewriting, "second"));
  EXPECT_FALSE(stores(user(), "third"));
}

}  // namespace
}  // namespace batchmill::cache
