#include "catalog/built_in.h"

#include <array>
#include <sstream>

#include "batchmill/open.h"
#include "dataset/composite_columns.h"
#include "dataset/table.h"

namespace batchmill::catalog {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kCifar100Fine =
    "apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus "
    "butterfly camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach couch "
    "crab crocodile cup dinosaur dolphin elephant flatfish forest fox girl hamster house kangaroo "
    "keyboard lamp lawn_mower leopard lion lizard lobster man maple_tree motorcycle mountain mouse "
    "mushroom oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain plate poppy "
    "porcupine possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk skyscraper "
    "snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone television "
    "tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm";

constexpr const char* kCifar100Coarse =
    "aquatic_mammals fish flowers food_containers fruit_and_vegetables "
    "household_electrical_devices household_furniture insects large_carnivores "
    "large_man-made_outdoor_things large_natural_outdoor_scenes large_omnivores_and_herbivores "
    "medium_mammals non-insect_invertebrates people reptiles small_mammals trees vehicles_1 "
    "vehicles_2";

Names words(const char* text) {
  std::istringstream stream(text);
  Names all;
  for (std::string word; stream >> word;) all.push_back(word);
  return all;
}

Dataset open_split(const Names& paths, const std::string& split) {
  OpenOptions options;
  options.split = split;
  return open(std::vector<Source>(paths.begin(), paths.end()), options);
}

Entry cifar(int classes, int64_t size, const char* sha256,
            std::map<std::string, Names> categories) {
  const std::string file = fmt::format("cifar-{}-python.tar.gz", classes);
  return {{fmt::format("cifar{}", classes),
           fmt::format("Colour photographs of 32 by 32 pixels in {} classes", classes),
           "https://www.cs.toronto.edu/~kriz/cifar.html",
           "Alex Krizhevsky. Learning Multiple Layers of Features from Tiny Images. 2009.",
           std::move(categories),
           {{"train", {file}, 50'000}, {"test", {file}, 10'000}},
           {{file, {"https://www.cs.toronto.edu/~kriz/" + file}, sha256, size}}},
          open_split};
}

// `contents` are the size and hash of each of `files` below.
Entry idx(Info info, const Names& classes, const Names& mirrors,
          const std::array<std::pair<int64_t, const char*>, 4>& contents) {
  const Names files{"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz",
                    "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"};
  info.categories["label"] = classes;
  info.splits = {{"train", {files[0], files[1]}, 60'000}, {"test", {files[2], files[3]}, 10'000}};
  for (size_t i = 0; i < files.size(); ++i) {
    Resource resource{files[i], {}, contents[i].second, contents[i].first};
    for (const std::string& mirror : mirrors) resource.urls.push_back(mirror + files[i]);
    info.resources.push_back(std::move(resource));
  }
  // An IDX file holds the numbers of the classes but not their names.
  const auto read = [classes](const Names& paths, const std::string& split) {
    Table table = open_split(paths, split).table();
    for (NamedColumn& one : table.columns) {
      if (one.name != "label") continue;
      one.column = categorical_column(one.column, {classes.begin(), classes.end()});
    }
    return Dataset(std::move(table));
  };
  return {std::move(info), read};
}

}  // namespace

std::vector<Entry> built_in_datasets() {
  return {
      cifar(10, 170'498'071, "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce",
            {{"label", words("airplane automobile bird cat deer dog frog horse ship truck")}}),
      cifar(100, 169'001'437, "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7",
            {{"label", words(kCifar100Fine)}, {"coarse_label", words(kCifar100Coarse)}}),
      idx({"mnist", "Grey images of handwritten digits, 28 by 28 pixels",
           "http://yann.lecun.com/exdb/mnist/",
           "Yann LeCun, Corinna Cortes and Christopher J. C. Burges. The MNIST Database of "
           "Handwritten Digits."},
          words("0 1 2 3 4 5 6 7 8 9"),
          {"https://ossci-datasets.s3.amazonaws.com/mnist/",
           "https://storage.googleapis.com/cvdf-datasets/mnist/"},
          {{{9'912'422, "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"},
            {28'881, "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"},
            {1'648'877, "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"},
            {4'542, "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"}}}),
      idx({"fashion_mnist", "Grey images of clothing in 10 classes, 28 by 28 pixels",
           "https://github.com/zalandoresearch/fashion-mnist",
           "Han Xiao, Kashif Rasul and Roland Vollgraf. Fashion-MNIST: a Novel Image Dataset for "
           "Benchmarking Machine Learning Algorithms. arXiv:1708.07747, 2017."},
          {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker",
           "Bag", "Ankle boot"},
          {"https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
           "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"},
          {{{26'421'880, "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
            {29'515, "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
            {4'422'102, "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
            {5'148, "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"}}})};
}

}  // namespace batchmill::catalog
