// What every kind of Folder promises.

#include "io/folder.h"

#include <archive.h>
#include <archive_entry.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <regex>
#include <set>

#include "io/archives/unpack.h"
#include "io/sources.h"
#include "io/url.h"
#include "loopback_server.h"
#include "test_support.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;
using Depth = Folder::Depth;
using Paths = std::multiset<std::string>;

const std::map<std::string, std::string> kFiles{{".hidden", "h"},  {"p_10", "ten"},
                                                {"p_2", "two"},    {"q/a &b", "odd"},
                                                {"q/r/0", "deep"}, {"qq", "near"}};

std::string listing(const std::string& request) {
  std::smatch asked;
  std::regex_search(request, asked, std::regex("prefix=([^ ]*)"));
  const std::string prefix = std::regex_replace(asked.str(1), std::regex("%2F"), "/");
  const bool one_level = request.find("delimiter") != request.npos;
  std::set<std::string> elements{"<Contents><Key>top/</Key><Size>0</Size></Contents>"};
  for (const auto& [path, text] : kFiles) {
    const std::string key = "top/" + path;
    if (!key.starts_with(prefix)) continue;
    const size_t slash = one_level ? key.find('/', prefix.size()) : key.npos;
    elements.insert(slash != key.npos
                        ? fmt::format("<CommonPrefixes><Prefix>{}/</Prefix></CommonPrefixes>",
                                      key.substr(0, slash))
                        : fmt::format("<Contents><Key>{}</Key><Size>{}</Size></Contents>",
                                      std::regex_replace(key, std::regex("&"), "&#38;"),
                                      text.size()));
  }
  std::string page = "<ListBucketResult>";
  for (const std::string& element : elements) page += element;
  return page + "</ListBucketResult>";
}

std::string respond(const std::string& request) {
  const auto whole = [](const std::string& body) {
    return answer(200, static_cast<int>(body.size()), body);
  };
  if (request.find("list-type=2") != request.npos) return whole(listing(request));
  for (const auto& [path, text] : kFiles) {
    if (request.starts_with("GET /bucket/top/" + percent_encode(path, "/") + " "))
      return whole(text);
  }
  return answer(request.find("/broken ") != request.npos ? 403 : 404, 0, "");
}

class Folders : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    set("BATCHMILL_HOME", work_ / "home");
    set("AWS_ENDPOINT_URL_S3", server_.origin());
    set("STORAGE_EMULATOR_HOST", server_.origin());
    set("GS_NO_SIGN_REQUEST", "1");
    set("AWS_NO_SIGN_REQUEST", "1");
    set("AWS_PROFILE", "default");
    set("AWS_CONFIG_FILE", work_ / "none");
    set("AWS_SHARED_CREDENTIALS_FILE", work_ / "none");
    std::ofstream(work_ / "outside") << "secret";
    folder_ = make(GetParam());
  }

  void TearDown() override {
    for (const auto& [name, old] : variables_) old ? setenv(name, old->c_str(), 1) : unsetenv(name);
  }

  Paths list(const std::string& prefix, Depth depth) const {
    Paths paths;
    for (const Folder::Entry& entry : folder_->list(prefix, depth)) paths.insert(entry.path);
    return paths;
  }

  const TemporaryFolder temporary_;
  const fs::path work_ = temporary_.path();
  FolderPtr folder_;

 private:
  void set(const char* name, const std::string& value) {
    const char* old = std::getenv(name);
    variables_.emplace_back(name, old ? std::optional<std::string>(old) : std::nullopt);
    setenv(name, value.c_str(), 1);
  }

  SourcePtr pack(int format) const {
    archive* writer = archive_write_new();
    archive_write_set_format(writer, format);
    archive_write_open_filename(writer, (work_ / "packed").c_str());
    for (const auto& [path, text] : kFiles) {
      archive_entry* entry = archive_entry_new();
      archive_entry_set_pathname(entry, ("./" + path).c_str());
      archive_entry_set_filetype(entry, AE_IFREG);
      archive_entry_set_size(entry, std::ssize(text));
      archive_write_header(writer, entry);
      archive_write_data(writer, text.data(), text.size());
      archive_entry_free(entry);
    }
    archive_write_free(writer);
    return open_source(work_ / "packed");
  }

  FolderPtr make(const std::string& kind) const {
    const auto any_path = [](std::string_view) { return true; };
    if (kind == "http") return folder_at(server_.origin() + "/bucket/top");
    if (kind == "s3" || kind == "gs") return folder_at(kind + "://bucket/top");
    if (kind == "tar") return unpack_in_memory(*pack(ARCHIVE_FORMAT_TAR_USTAR), any_path);
    if (kind == "zip") return unpack_in_memory(*pack(ARCHIVE_FORMAT_ZIP), any_path);
    if (kind == "zip_on_disk")
      return unpack_on_disk(*pack(ARCHIVE_FORMAT_ZIP), [](const ByteSource&) { return true; });
    for (const auto& [path, text] : kFiles) {
      fs::create_directories((work_ / "top" / path).parent_path());
      std::ofstream(work_ / "top" / path) << text;
    }
    return folder_at(work_ / "top");
  }

  LoopbackServer server_{respond};
  std::vector<std::pair<const char*, std::optional<std::string>>> variables_;
};

TEST_P(Folders, OpenEachFileWithoutAListing) {
  for (const auto& [path, text] : kFiles) {
    const SourcePtr file = folder_->open({path});
    ASSERT_TRUE(file) << path;
    EXPECT_EQ(contents_of(*file), text);
    EXPECT_EQ(base_name(*file), GetParam() == "http"
                                    ? percent_encode(fs::path(path).filename().native())
                                    : fs::path(path).filename().native());
  }
}

TEST_P(Folders, GiveNullForWhatIsNoFile) {
  for (const char* path : {"none", "q", "q/none/0", "qq/0"})
    EXPECT_FALSE(folder_->open({path})) << path;
}

TEST_P(Folders, NeverGiveAFileOutside) {
  try {
    EXPECT_FALSE(folder_->open({"q/../../outside"}));
  } catch (const FormatError& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("leads out"));
  }
}

TEST_P(Folders, ListByPrefixOrSayThatTheyCannot) {
  if (GetParam() == "http") {
    EXPECT_THROW(list("", Depth::OneLevel), CannotList);
    return;
  }
  EXPECT_EQ(list("", Depth::OneLevel), (Paths{".hidden", "p_10", "p_2", "q/", "qq"}));
  EXPECT_EQ(list("q/", Depth::OneLevel), (Paths{"q/a &b", "q/r/"}));
  EXPECT_EQ(list("q", Depth::AllLevels), (Paths{"q/a &b", "q/r/0", "qq"}));
  EXPECT_EQ(list("none/", Depth::AllLevels), Paths{});
  std::vector<std::string> texts;
  for (const SourcePtr& file : folder_->open_all("", Depth::OneLevel))
    texts.push_back(contents_of(*file));
  EXPECT_THAT(texts, testing::ElementsAre("h", "two", "ten", "near"));
}

INSTANTIATE_TEST_SUITE_P(Kinds, Folders,
                         testing::Values("local", "tar", "zip", "zip_on_disk", "http", "s3", "gs"),
                         [](const auto& kind) { return kind.param; });

// An archive has failed or not by the time that it is a Folder.
class LazyFolders : public Folders {};

TEST_P(LazyFolders, NeverTakeAFailureForAbsence) {
  if (GetParam() == "local") fs::create_symlink("nowhere", work_ / "top" / "broken");
  EXPECT_THROW(folder_->open({"broken"}), Error);
}

INSTANTIATE_TEST_SUITE_P(Kinds, LazyFolders, testing::Values("local", "http", "s3", "gs"),
                         [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace batchmill
