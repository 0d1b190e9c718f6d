#include <gmock/gmock.h>

#include <fstream>

#include "batchmill/catalog.h"
#include "core/base.h"
#include "io/sources.h"
#include "loopback_server.h"
#include "test_support.h"

namespace batchmill {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The SHA-256 of "abc", from FIPS 180-2.
constexpr const char* kHashOfAbc =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

// Gives each connection the next of its answers.
class ScriptedServer : public LoopbackServer {
 public:
  explicit ScriptedServer(std::vector<std::string> answers)
      : LoopbackServer(
            [answers = std::move(answers), next = size_t{0}](const std::string&) mutable {
              return next < answers.size() ? answers[next++] : "";
            }) {}

  std::string url() const { return origin() + "/file"; }
};

TEST(RemoteSource, GoesOnFromWhereAnAnswerWasCut) {
  const ScriptedServer server({"HTTP/1.1 206 X\r\nContent-Ra", answer(206, 3, "a", "bytes 0-2/3"),
                               answer(206, 2, "bc", "bytes 1-2/3")});
  const SourcePtr source = open_source(server.url());
  std::string found(source->size(), '?');
  source->read(0, std::as_writable_bytes(std::span(found)));
  EXPECT_EQ(found, "abc");
  EXPECT_THROW(source->read(1, std::as_writable_bytes(std::span(found))), FormatError);
}

TEST(RemoteSource, TakesNoMoreBytesThanTheRangeHolds) {
  const ScriptedServer server({answer(206, 70'000, std::string(70'000, 'x'), "bytes 0-2/3")});
  EXPECT_THAT([&] { open_source(server.url()); }, ThrowsMessage<Error>(HasSubstr("more bytes")));
}

TEST(Catalog, LoadsARegisteredDatasetThroughItsReader) {
  const ScriptedServer wrong({answer(200, 3, "abd")});
  const ScriptedServer right(
      {answer(503, 0, ""), answer(200, 3, "a"), answer(206, 2, "bc", "bytes 1-2/3")});
  const auto read = [](const std::vector<std::string>& paths, const std::string& split) {
    std::string text;
    std::ifstream(paths.at(0)) >> text;
    return from_arrays({{split + " " + text, Array::empty(DType::UInt8, {3})}});
  };
  const catalog::Info info{.name = "letters",
                           .resources = {{"abc.txt", {wrong.url(), right.url()}, kHashOfAbc}}};
  catalog::register_dataset(info, read, true);
  EXPECT_THROW(catalog::register_dataset(info), ValueError);
  EXPECT_THAT(catalog::list_datasets(), testing::Contains("letters"));

  const TemporaryFolder root;
  const catalog::Options options{.root = root.path(), .progress = false};
  EXPECT_THROW(catalog::load("letters", "test", options), KeyError);
  EXPECT_TRUE(catalog::load("letters", "train", options).schema().contains("train abc"));
  EXPECT_THAT(catalog::fetch("letters", {}, options),
              testing::ElementsAre(root.path() + "/letters/abc.txt"));
}

}  // namespace
}  // namespace batchmill
