#include "batchmill/store.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "batchmill/check.h"
#include "batchmill/matrix.h"
#include "io/writable.h"
#include "test_support.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Mode = Store::Mode;
using Numbers = std::vector<int64_t>;

Numbers numbers_of(const StoredValue& value) { return values_of<int64_t>(std::get<Array>(value)); }

Array counting(const Shape& shape) {
  return Array::copy_of(numbers_below(product(shape))).reshaped(shape);
}

class StoreOnDisk : public testing::Test {
 protected:
  void SetUp() override { Store::open(path_, Mode::Write).write_array("x", counting({10, 3})); }

  int64_t files() const { return std::distance(fs::directory_iterator(folder_.path()), {}); }

  const TemporaryFolder folder_;
  const std::string path_ = folder_.path() + "/a.h5";
};

TEST(Store, EveryFormOfValueSurvivesAnImage) {
  Store store = Store::in_memory();
  store.write_array("g/records",
                    Records{{2}, {"n", "name"}, {counting({2, 3}), Text{{2}, {"one", "two"}}}});
  store.write_array("ragged", Ragged{counting({3}), Array::copy_of(Numbers{0, 1, 1, 3})});
  store.write_array("scalar", counting({}));
  store.group("g").write_attribute("text", Text::of("abc"));

  const Store copy = Store::from_bytes(store.to_bytes(), Mode::Read);
  const auto records = std::get<Records>(copy.array("g/records"));
  EXPECT_THAT(records.names, ElementsAre("n", "name"));
  EXPECT_THAT(numbers_of(records.members[0]), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(std::get<Text>(records.members[1]).items, ElementsAre("one", "two"));
  EXPECT_THAT(numbers_of(std::get<Ragged>(copy.array("ragged")).offsets), ElementsAre(0, 1, 1, 3));
  EXPECT_EQ(shape_of(copy.array("scalar")), Shape{});
  EXPECT_THAT(std::get<Text>(copy.group("g").attribute("text").value()).items, ElementsAre("abc"));
  EXPECT_THROW(copy.group("g").create_group("h"), ValueError);
}

TEST(Store, ALongListIsSplitAndJoined) {
  Store store = Store::in_memory();
  const std::vector<std::string> names(20'000, "12345");
  store.write_attribute("n", Text::list_of(names));
  EXPECT_THAT(store.attribute_names(), ElementsAre("n0", "n1"));
  EXPECT_EQ(std::get<Text>(store.split_list("n").value()).items, names);
}

TEST(Store, AWriteThatThrowsChangesNothing) {
  Store store = Store::in_memory();
  store.write_attribute("n", counting({2}));
  const std::vector<std::byte> before = store.to_bytes();
  EXPECT_THROW(store.replace_attribute("n", Text{{1}, {"too wide"}, 2}), ValueError);
  EXPECT_THROW(store.write_array("n", Text{{3}, {"only one"}}), ValueError);
  EXPECT_THROW(store.write_array("n", Records{{4}, {"a"}, {counting({3})}}), ValueError);
  EXPECT_THROW(store.write_array("n", Ragged{counting({1}), counting({3})}), ValueError);
  EXPECT_EQ(store.to_bytes(), before);
}

TEST(Store, ThreadsShareOneFile) {
  const Store store = Store::in_memory();
  {
    std::vector<std::jthread> threads;
    for (int64_t i = 1; i <= 4; ++i) {
      threads.emplace_back([own = store, i]() mutable {
        own.write_array(std::to_string(i), counting({i}));
        EXPECT_EQ(numbers_of(own.array(std::to_string(i))).back(), i - 1);
      });
    }
  }
  EXPECT_THAT(store.names(), ElementsAre("1", "2", "3", "4"));
}

TEST_F(StoreOnDisk, APassingExceptionDiscardsTheNewFile) {
  const auto save = [&] {
    Store store = Store::open(path_, Mode::Write);
    store.write_array("y", counting({1}));
    throw std::runtime_error("interrupted");
  };
  EXPECT_THROW(save(), std::runtime_error);
  EXPECT_THAT(Store::open(path_, Mode::Read).names(), ElementsAre("x"));
  EXPECT_EQ(files(), 1);
}

TEST_F(StoreOnDisk, ANamedTemporaryFileIsRenamedOrRemoved) {
  const auto size = fs::file_size(path_);
  for (const bool commit : {false, true}) {
    WritablePtr file = replacement_file(path_, false);
    file->resize(5);
    EXPECT_EQ(files(), 2);
    if (commit) file->commit();
    file.reset();
    EXPECT_EQ(files(), 1);
    EXPECT_EQ(fs::file_size(path_), commit ? 5 : size);
  }
}

TEST_F(StoreOnDisk, AMatrixReadsRelativeToItsView) {
  const Matrix matrix(path_, "x", 2, 6);
  EXPECT_THAT(matrix.shape(), ElementsAre(4, 3));
  EXPECT_THAT(numbers_of(matrix.read(Numbers{-1, 0})), ElementsAre(15, 16, 17, 6, 7, 8));
  EXPECT_THAT(numbers_of(matrix.read(Numbers{1}, {{0, 2, 2}})), ElementsAre(9, 11));
  EXPECT_THAT(numbers_of(matrix.dataset().read(Numbers{0}).array("x")), ElementsAre(6, 7, 8));
  EXPECT_THROW(matrix.read(Numbers{4}), IndexError);
  EXPECT_THROW(matrix.read(Numbers{0}, {{1, 2, 2}}), IndexError);
  EXPECT_THROW(Matrix(path_, "x", 0, 11), ValueError);
}

TEST_F(StoreOnDisk, CheckFindsEachBadRowOfASparseMatrix) {
  EXPECT_TRUE(check({path_}).ok());
  Store matrix = Store::open(path_, Mode::Append).create_group("m");
  matrix.write_attribute("shape", Array::copy_of(Numbers{3, 5}));
  matrix.write_array("data", counting({4}));
  matrix.write_array("indices", Array::copy_of(Numbers{5, 0, 1, -1}));
  matrix.write_array("indptr", Array::copy_of(Numbers{0, 1, 2, 4}));
  matrix.close();
  const CheckReport report = check({path_}, {.threads = 2});
  EXPECT_THAT(report.problems,
              ElementsAre(testing::Field(&Finding::row, 0), testing::Field(&Finding::row, 2)));
}

}  // namespace
}  // namespace batchmill
