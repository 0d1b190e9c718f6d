// What every container has to do. A new one joins by adding a Container.

#include <gmock/gmock.h>

#include <functional>

#include "batchmill/batchmill.h"
#include "formats/format.h"
#include "memory_container.h"
#include "test_support.h"
#include "zarr_store.h"

namespace batchmill {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

struct Container {
  std::string name;
  std::function<Node(const Contents&)> make;
};

Strings texts(const std::vector<std::string>& items) { return Strings::copy_of(items); }

Strings text(const std::string& item) {
  Strings one = texts({item});
  one.shape = {};
  return one;
}

class AnyNode : public testing::TestWithParam<Container> {
 protected:
  static Dataset open_as(std::string_view format, const Node& node, const OpenOptions& options) {
    Input input;
    input.source = memory_source({}, 0, "memory");
    input.root = node;
    input.format = format_of(input);
    EXPECT_EQ(input.format->name, format);
    return Dataset(input.format->open(input, options));
  }

  const Node root =
      GetParam().make({.arrays = {{"g/h/x", counting_array({5, 3})},
                                  {"g/word", texts({"a", "", "ccc", "dd", "é"})},
                                  {"y", Array::copy_of<float>({0.5, 1.5, 2.5, 3.5, 4.5})}},
                       .attributes = {{"g",
                                       {{"title", text("one")},
                                        {"list", texts({"p", "qq"})},
                                        {"sizes", Array::copy_of<std::int16_t>({7, -2})},
                                        {"none", Array::empty(DType::Float64, {0})}}}}});
};

TEST_P(AnyNode, ListsTheChildrenOfGroupsOnly) {
  EXPECT_THAT(root.names(), ElementsAre("g", "y"));
  EXPECT_THAT(root["g"].names(), ElementsAre("h", "word"));
  EXPECT_THAT(root["y"].names(), IsEmpty());
  EXPECT_TRUE(root["g"].is_group() && !root["g"].is_array());
  EXPECT_TRUE(root["y"].is_array() && !root["y"].is_group());
}

TEST_P(AnyNode, ReachesOneObjectByEverySpellingOfItsPath) {
  const Node x = root["g/h/x"];
  EXPECT_EQ(x.origin(), "memory: g/h/x");
  EXPECT_EQ(root["g"]["/h/x/"].path(), "g/h/x");
  EXPECT_EQ(root["./g//h/x"].identity(), x.identity());
  EXPECT_NE(root["g/h"].identity(), x.identity());
  EXPECT_EQ(root[""].origin(), "memory");
}

TEST_P(AnyNode, FindsNothingWhereNothingIs) {
  for (const std::string path : {"z", "g/z/x", "y/z", "..", "g/../y", "G"}) {
    EXPECT_FALSE(root.find(path)) << path;
  }
  EXPECT_FALSE(root.find(std::string_view("y\0z", 3)));
  EXPECT_THAT([&] { root["g"]["z"]; },
              ThrowsMessage<FormatError>("memory: g: expected 'z' in it, but it is missing"));
  EXPECT_THAT([&] { root["g"].array(); }, ThrowsMessage<FormatError>(HasSubstr("found a group")));
}

TEST_P(AnyNode, GivesAttributesByType) {
  const Node group = root["g"];
  EXPECT_THAT(group.attribute_names(), ElementsAre("list", "none", "sizes", "title"));
  EXPECT_EQ(group.text_attribute("title"), "one");
  EXPECT_THAT(std::get<Strings>(group.attribute("title").value()).shape, IsEmpty());
  EXPECT_THAT(group.texts_attribute("list").value(), ElementsAre("p", "qq"));
  EXPECT_THAT(group.integers_attribute("sizes").value(), ElementsAre(7, -2));
  EXPECT_THAT(group.texts_attribute("none").value(), IsEmpty());
  EXPECT_FALSE(group.attribute("other"));
  EXPECT_FALSE(root.attribute("title"));
  EXPECT_THROW(group.text_attribute("list"), FormatError);
  EXPECT_THROW(group.text_attribute("sizes"), FormatError);
  EXPECT_THROW(group.integers_attribute("title"), FormatError);
}

TEST_P(AnyNode, SharesAnArrayThatOutlivesTheTree) {
  const ArrayPtr shared = root["g/h/x"].array();
  EXPECT_EQ(shared, root["g"]["h"]["x"].array());
  EXPECT_NE(shared, root["y"].array());
  EXPECT_EQ(shared->origin, "memory: g/h/x");
  EXPECT_THAT(shared->shape, ElementsAre(5, 3));
  const ColumnPtr column = column_of(GetParam().make({{{"n", counting_array({3})}}})["n"]);
  EXPECT_THAT(read_integers(*column), ElementsAre(0, 1, 2));
}

TEST_P(AnyNode, IsReadByTheTableFormat) {
  OpenOptions options;
  options.slices["g/h/x"] = {Slice{.step = -2}};
  const Batch batch = open_as("HDF5", root, options).read(Shape{4, 1, 2});
  EXPECT_THAT(values_of<std::int32_t>(batch, "g/h/x"), ElementsAre(14, 12, 5, 3, 8, 6));
  EXPECT_THAT(values_of<float>(batch, "y"), ElementsAre(4.5, 1.5, 2.5));
  const Strings& words = batch.strings("g/word");
  EXPECT_THAT((std::vector{words[0], words[1], words[2]}), ElementsAre("é", "", "ccc"));
}

TEST_P(AnyNode, IsReadByTheAnnDataFormat) {
  const Node cells = GetParam().make(
      {.arrays = {{"X/data", Array::copy_of<float>({10, 20, 30, 40, 50})},
                  {"X/indices", Array::copy_of<int>({1, 3, 0, 2, 3})},
                  {"X/indptr", Array::copy_of<int>({0, 2, 2, 5})},
                  {"obs/_index", texts({"c0", "c1", "c2"})},
                  {"obs/kind/categories", texts({"B", "T"})},
                  {"obs/kind/codes", Array::copy_of<std::int8_t>({1, -1, 0})},
                  {"var/_index", texts({"g0", "g1", "g2", "g3"})}},
       .attributes = {
           {"", {{"encoding-type", text("anndata")}}},
           {"X", {{"encoding-type", text("csr_matrix")}, {"shape", Array::copy_of<int>({3, 4})}}},
           {"obs", {{"_index", text("_index")}, {"column-order", texts({"kind"})}}},
           {"obs/kind", {{"encoding-type", text("categorical")}}},
           {"var", {{"_index", text("_index")}}}}});
  const Dataset data = open_as("AnnData", cells, {});
  const Batch batch = data.read(Shape{2, 1, 0});
  EXPECT_THAT(values_of<float>(batch, "X"), ElementsAre(30, 0, 40, 50, 0, 0, 0, 0, 0, 10, 0, 20));
  EXPECT_THAT(values_of<int64_t>(batch, "obs/kind"), ElementsAre(0, -1, 1));
  EXPECT_THAT(*data.schema()["X"].columns, ElementsAre("g0", "g1", "g2", "g3"));
  EXPECT_EQ(*data.schema()["obs/kind"].categories, (std::vector<Label>{"B", "T"}));
}

INSTANTIATE_TEST_SUITE_P(Conformance, AnyNode,
                         testing::Values(Container{"Hdf5", hdf5_root},
                                         Container{"Memory", memory_root},
                                         Container{"Zarr", zarr_root}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace batchmill
