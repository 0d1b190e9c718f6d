#include "io/s3.h"

#include <pugixml.hpp>

#include <algorithm>
#include <set>

#include "io/remote_source.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

constexpr size_t kMostPageBytes = 64 * kMiB;

pugi::xml_document read_page(const RemoteObject& request) {
  std::string page;
  const auto take = [&](std::string_view bytes) {
    page += bytes;
    if (page.size() > kMostPageBytes) throw HttpError("its listing does not end", Outlook::Final);
  };
  request.retrying([&] { request.get("", {[&](const Response&) { page.clear(); }, take}); });
  pugi::xml_document document;
  if (!parse_bucket_xml(document, page) || !document.child("ListBucketResult")) {
    throw HttpError("the server's answer is not a whole listing", Outlook::Final);
  }
  return document;
}

class S3Folder final : public Folder {
 public:
  explicit S3Folder(S3Path top)
      : Folder(public_name(top.bucket.url_of(top.key))), top_(std::move(top)) {}

  std::vector<Entry> list(const std::string& prefix, Depth depth) const override {
    std::vector<Entry> entries;
    visit_pages(prefix, depth, [&](pugi::xml_node page) { add_entries(page, entries); });
    return entries;
  }

  void visit_stamps(const std::string& prefix, const StampVisitor& visit) const override {
    visit_pages(prefix, Depth::AllLevels, [&](pugi::xml_node page) {
      for (const pugi::xml_node object : page.children("Contents")) {
        std::string stamp = object.child_value("ETag");
        if (stamp.empty()) stamp = object.child_value("LastModified");
        if (!stamp.empty()) stamp += object.child_value("Size");
        visit(path_of(object.child_value("Key")), stamp);
      }
    });
  }

  SourcePtr open(const Entry& entry) const override try {
    return remote_source(bucket_object(access_, top_.key + inside(entry.path)), entry.size);
  } catch (const FileNotFoundError&) {
    return nullptr;
  }

  SourcePtr open_to_read(const std::string& path, int64_t first_bytes) const override try {
    return remote_source_holding(bucket_object(access_, top_.key + inside(path)), first_bytes);
  } catch (const FileNotFoundError&) {
    return nullptr;
  }

 private:
  void visit_pages(const std::string& prefix, Depth depth,
                   const std::function<void(pugi::xml_node)>& visit) const {
    const std::string start = top_.key + inside(prefix);
    std::set<std::string> tokens;
    for (std::string token;;) {
      const ObjectPtr request = bucket_object(
          access_, start,
          fmt::format("{}{}list-type=2&max-keys=1000&prefix={}",
                      token.empty() ? "" : "continuation-token=" + percent_encode(token) + "&",
                      depth == Depth::OneLevel ? "delimiter=%2F&" : "", percent_encode(start)));
      try {
        const pugi::xml_document document = read_page(*request);
        const pugi::xml_node page = document.child("ListBucketResult");
        visit(page);
        if (!page.child("IsTruncated").text().as_bool()) return;
        token = page.child_value("NextContinuationToken");
        if (token.empty() || !tokens.insert(token).second) {
          throw HttpError("its listing is cut short and does not say how to go on", Outlook::Final);
        }
      } catch (const HttpError& error) {
        fail_remote(*request, error);
      }
    }
  }

  std::string path_of(const std::string& key) const {
    if (key.starts_with(top_.key)) return key.substr(top_.key.size());
    throw HttpError("its listing strays to " + key, Outlook::Final);
  }

  void add_entries(pugi::xml_node page, std::vector<Entry>& entries) const {
    for (const pugi::xml_node object : page.children("Contents")) {
      const std::string key = object.child_value("Key");
      const auto size = parse_count(object.child_value("Size"));
      if (!size) throw HttpError("its listing gives no size for " + key, Outlook::Final);
      // Consoles mark a folder with such an object.
      if (!key.ends_with('/')) entries.push_back({path_of(key), size});
    }
    for (const pugi::xml_node folder : page.children("CommonPrefixes")) {
      entries.push_back({path_of(folder.child_value("Prefix"))});
    }
  }

  S3Path top_;
  std::shared_ptr<BucketAccess> access_ = bucket_access(top_.bucket);
};

}  // namespace

S3Path S3Path::parse(const std::string& url, const RemoteOptions& options) {
  const std::string rest = url.substr(url.find("://") + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  S3Path path{{scheme_of(url), rest.substr(0, slash), options},
              rest.substr(std::min(slash + 1, rest.size()))};
  if (!is_plain_name(path.bucket.name) || path.bucket.name.starts_with('.')) {
    fail<ValueError>("{}: expected {}://bucket/key; credentials go in the environment",
                     public_name(url), path.bucket.scheme);
  }
  return path;
}

ObjectPtr s3_object(const S3Path& path) {
  return bucket_object(bucket_access(path.bucket), path.key);
}

FolderPtr s3_folder(S3Path path) {
  if (!path.key.empty() && !path.key.ends_with('/')) path.key += '/';
  return std::make_shared<S3Folder>(std::move(path));
}

}  // namespace batchmill
