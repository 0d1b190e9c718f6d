#include "batchmill/images.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "batchmill/batchmill.h"
#include "test_support.h"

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

}  // namespace
}  // namespace batchmill
