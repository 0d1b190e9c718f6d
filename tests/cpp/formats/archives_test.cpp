#include <gmock/gmock.h>
#include <numeric>
#include "batchmill/batchmill.h"
#include "test_support.h"

namespace batchmill {
namespace {

using testing::ElementsAre;

TEST(Archives, AnIdxPairOpensAsImagesAndLabels) {
  using namespace std::string_literals;
  const Dataset dataset =
      open({text_source("\0\0\x08\x01\0\0\0\x02\x07\x09"s, "a"),
            text_source("\0\0\x0b\x02\0\0\0\x02\0\0\0\x01\x01\x02\xff\xfe"s, "b")});
  const Batch batch = dataset.read(std::vector<int64_t>{0, 1});
  EXPECT_THAT(values_of<std::int16_t>(batch.array("image")), ElementsAre(258, -2));
  EXPECT_THAT(values_of<int64_t>(batch.array("label")), ElementsAre(7, 9));
}

std::string tar_member(const std::string& name, std::string data) {
  const auto octal = [](size_t value, int digits) {
    std::string text;
    while (digits-- > 0) text += static_cast<char>('0' + (value >> 3 * digits & 7));
    return text;
  };
  std::string header(512, '\0');
  header.replace(0, name.size(), name).replace(124, 11, octal(data.size(), 11));
  header.replace(148, 9, "        0").replace(257, 8, std::string("ustar") + '\0' + "00");
  header.replace(148, 6, octal(std::accumulate(header.begin(), header.end(), size_t{0}), 6));
  data.resize((data.size() + 511) / 512 * 512);
  return header + data;
}

TEST(Archives, ACifarArchiveOpensWholeOrNotAtAll) {
  const std::string tar = tar_member("c/batches.meta.txt", "cat\ndog\n") +
                          tar_member("c/test_batch.bin", "\x01" + std::string(3072, 'A'));
  const Dataset dataset = open({text_source(tar, "c.tar")}, {.split = "test"});
  const Batch batch = dataset.read(std::vector<int64_t>{0});
  EXPECT_EQ(values_of<std::uint8_t>(batch.array("image")), std::vector<std::uint8_t>(3072, 'A'));
  EXPECT_THAT(values_of<int64_t>(batch.array("label")), ElementsAre(1));
  EXPECT_EQ(label_text(dataset.schema()["label"].categories->at(1)), "dog");
  for (size_t size = 1; size < 1536 + 3073; size += 97) {
    EXPECT_THROW(open({text_source(tar.substr(0, size), "c.tar")}), FormatError) << size;
  }
}

}  // namespace
}  // namespace batchmill
