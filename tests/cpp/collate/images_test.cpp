#include "batchmill/images.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "batchmill/batchmill.h"

namespace batchmill {
namespace {

using std::int64_t;
using testing::ElementsAre;

Batch transformed(const Array& images, std::vector<TransformPtr> transforms) {
  LoaderOptions options;
  options.batch_size = images.shape[0];
  options.transforms = std::move(transforms);
  Loader loader(from_arrays({{"x", images}}), options);
  return loader.epoch().next().value();
}

template <class T>
std::vector<T> values_of(const Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

SourcePtr source_of(const std::string& bytes, const std::string& name) {
  const Array array = Array::copy_of(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
  return memory_source(array.data, array.size(), name);
}

TEST(Images, FlipMoveAndNormalizeFollowTheArithmeticAtEveryWidth) {
  for (int64_t width = 5; width < 75; width += 3) {
    std::vector<std::uint8_t> pixels(2 * 6 * width * 3);
    std::iota(pixels.begin(), pixels.end(), 0);
    const Batch batch =
        transformed(Array::copy_of(pixels).reshaped({2, 6, width, 3}),
                    {random_flip("x", {.p = 1}), channels_first("x"),
                     random_flip("x", {.p = 1, .vertical = true}), normalize("x", {1, 2, 3}, {4}),
                     cast("x", DType::Float16), cast("x", DType::Float32)});
    std::vector<float> expected;
    for (int64_t plane = 0; plane < 6; ++plane) {
      for (int64_t pixel = 6 * width - 1; pixel >= 0; --pixel) {
        const int64_t channel = plane % 3;
        const int64_t value = pixels[(plane / 3 * 6 * width + pixel) * 3 + channel];
        expected.push_back(static_cast<float>(value - channel - 1) / 4);
      }
    }
    EXPECT_THAT(batch.array("x").shape, ElementsAre(2, 3, 6, width));
    EXPECT_EQ(values_of<float>(batch.array("x")), expected);
  }
}

TEST(Images, CropsCoverEachPlaceInThePaddedImage) {
  using Pair = std::pair<int, int>;
  std::vector<int> pixels(600);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = 1 + static_cast<int>(i % 3);
  const auto crops = [&](PaddingMode mode) {
    const Batch batch = transformed(
        Array::copy_of(pixels).reshaped({200, 1, 3}),
        {random_crop("x", {1, 2}, {.padding = {0, 3}, .padding_mode = mode, .fill = 9})});
    const auto values = batch.array("x").values<int>();
    std::set<Pair> seen;
    for (size_t i = 0; i < values.size(); i += 2) seen.emplace(values[i], values[i + 1]);
    return seen;
  };
  EXPECT_EQ(crops(PaddingMode::Constant), (std::set<Pair>{{9, 9}, {9, 1}, {1, 2}, {2, 3}, {3, 9}}));
  EXPECT_EQ(crops(PaddingMode::Edge), (std::set<Pair>{{1, 1}, {1, 2}, {2, 3}, {3, 3}}));
  EXPECT_EQ(crops(PaddingMode::Reflect), (std::set<Pair>{{1, 2}, {2, 3}, {3, 2}, {2, 1}}));
}

TEST(Images, AnIdxPairOpensAsImagesAndLabels) {
  using namespace std::string_literals;
  const Dataset dataset =
      open({source_of("\0\0\x08\x01\0\0\0\x02\x07\x09"s, "a"),
            source_of("\0\0\x0b\x02\0\0\0\x02\0\0\0\x01\x01\x02\xff\xfe"s, "b")});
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

TEST(Images, ACifarArchiveOpensWholeOrNotAtAll) {
  const std::string tar = tar_member("c/batches.meta.txt", "cat\ndog\n") +
                          tar_member("c/test_batch.bin", "\x01" + std::string(3072, 'A'));
  const Dataset dataset = open({source_of(tar, "c.tar")}, {.split = "test"});
  const Batch batch = dataset.read(std::vector<int64_t>{0});
  EXPECT_EQ(values_of<std::uint8_t>(batch.array("image")), std::vector<std::uint8_t>(3072, 'A'));
  EXPECT_THAT(values_of<int64_t>(batch.array("label")), ElementsAre(1));
  EXPECT_EQ(label_text(dataset.schema()["label"].categories->at(1)), "dog");
  for (size_t size = 1; size < 1536 + 3073; size += 97) {
    EXPECT_THROW(open({source_of(tar.substr(0, size), "c.tar")}), FormatError) << size;
  }
}

}  // namespace
}  // namespace batchmill
