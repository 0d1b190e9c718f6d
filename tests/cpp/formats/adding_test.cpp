// A format that is added from outside gets `open`, `inspect` and `check` with no other code.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "batchmill/check.h"
#include "batchmill/inspect.h"
#include "dataset/memory_columns.h"
#include "formats/format.h"
#include "io/archives/unpack.h"
#include "io/sources.h"
#include "loopback_server.h"
#include "test_support.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

Table letters_in(const ByteSource& file) {
  return Table::of({{"letter", memory_column(plain_bytes(file), file.name())}});
}

class AddedFormats : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    add_format(
        {"a letter folder",
         {},
         [](const Input& input) { return input.folder && input.folder->open({"deep/letters"}); },
         [](const Input& input, const OpenOptions&) {
           return letters_in(*input.folder->open({"deep/letters"}));
         }});
    add_format({"a letter index",
                {},
                [](const Input& input) { return input.head == "LETTERS"; },
                [](const Input& input, const OpenOptions&) {
                  return letters_in(
                      *open_source(locate_beside(*input.source, "letters.bin", false)));
                }});
  }

  void SetUp() override {
    for (const auto& [path, text] : {std::pair{"store/deep/letters", "abc"},
                                     {"pair/letters.idx", "LETTERS"},
                                     {"pair/letters.bin", "de"}}) {
      fs::create_directories((work_ / path).parent_path());
      std::ofstream(work_ / path) << text;
    }
  }

  const TemporaryFolder temporary_;
  const fs::path work_ = temporary_.path();
  const std::vector<Source> sources_{(work_ / "store").string(), (work_ / "pair").string()};
};

TEST_F(AddedFormats, AFolderAndAFileWithItsSiblingMakeOneDataset) {
  const Rows rows = read_range(*open(sources_).table().column("letter"), 0, 5);
  EXPECT_EQ(std::string(reinterpret_cast<const char*>(rows.values.get()), 5), "abcde");
  EXPECT_EQ(inspect(sources_).at(0).format, "a letter folder");
  const CheckReport report = check(sources_);
  EXPECT_TRUE(report.ok());
  EXPECT_EQ(report.files.at(0).bytes_decoded, 3);
  EXPECT_EQ(report.files.at(1).bytes_decoded, 2);
}

TEST_F(AddedFormats, AUrlPrefixIsAFolderWithOrWithoutItsSlash) {
  const LoopbackServer server([](const std::string& request) {
    return request.starts_with("GET /store/deep/letters ") ? answer(200, 4, "wxyz")
                                                           : answer(404, 0, "");
  });
  for (const char* path : {"/store", "/store/"}) EXPECT_EQ(open(server.origin() + path).size(), 4);
  EXPECT_THROW(open(server.origin() + "/other"), FileNotFoundError);
}

TEST_F(AddedFormats, AnOptionOfAnotherFormatIsRefused) {
  EXPECT_THAT([&] { open(sources_, {.split = "train"}); },
              testing::ThrowsMessage<ValueError>(
                  testing::HasSubstr("is a letter folder, but split= is for CIFAR")));
}

}  // namespace
}  // namespace batchmill
