#include "containers/hdf5/global_heap.h"
#include <gmock/gmock.h>
#include "core/random.h"

namespace batchmill {
namespace {

using testing::ElementsAre;

// A collection of 80 bytes, with "abc" as object 2 and "12345678" as object 1.
std::string collection() {
  std::string bytes(80, '\0');
  bytes.replace(0, 5, "GCOL\1");
  bytes[8] = 80;
  bytes[16] = 2;
  bytes[24] = 3;
  bytes.replace(32, 3, "abc");
  bytes[40] = 1;
  bytes[48] = 8;
  bytes.replace(56, 8, "12345678");
  return bytes;
}

std::vector<std::string> objects_in(const std::string& bytes) {
  std::vector<hdf5::Bytes> objects;
  hdf5::parse_collection(std::as_bytes(std::span(bytes)), {}, objects);
  std::vector<std::string> texts;
  for (const hdf5::Bytes object : objects) {
    const auto* first = reinterpret_cast<const char*>(object.data());
    EXPECT_TRUE(object.empty() || first + object.size() <= bytes.data() + bytes.size());
    texts.emplace_back(first, first + object.size());
  }
  return texts;
}

TEST(GlobalHeap, ObjectsAreFoundByTheirIndex) {
  EXPECT_THAT(objects_in(collection()), ElementsAre("", "12345678", "abc"));
}

TEST(GlobalHeap, ChangedBytesGiveObjectsInsideTheCollectionOrDamage) {
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = collection();
    bytes[random.below(80)] = static_cast<char>(random.next());
    if (trial % 10 == 0) bytes.resize(random.below(80));
    try {
      objects_in(bytes);
    } catch (const Damage&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace batchmill
