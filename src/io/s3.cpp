#include "io/s3.h"

#include <pugixml.hpp>

#include <algorithm>
#include <set>

#include "core/sync.h"
#include "io/aws.h"
#include "io/remote_source.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

constexpr size_t kMostPageBytes = 64 * kMiB;

bool is_plain_name(std::string_view text) {
  return !text.empty() && text.size() < 256 && percent_encode(text) == text;
}

// Keys may be all spaces or hold a carriage return, so neither is tidied away.
pugi::xml_parse_result parse_xml(pugi::xml_document& document, std::string_view text) {
  return document.load_buffer(
      text.data(), text.size(),
      pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single);
}

// Empty if the body of the answer has no such element.
std::string detail_of(const HttpError& error, std::string_view name) {
  pugi::xml_document body;
  parse_xml(body, error.body);
  return body.find_node([&](pugi::xml_node node) { return node.name() == name; }).child_value();
}

// The settings that the objects of one bucket share, corrected as the server objects to them.
class Access {
 public:
  std::shared_ptr<const AwsSettings> current() const {
    const std::lock_guard lock(mutex_);
    return settings_;
  }

  // Whether a request that was refused under `used` may now fare better.
  bool learn(const AwsSettings& used, const HttpError& error) {
    if (error.status != 301 && error.status != 400 && error.status != 403) return false;
    AwsSettings next = used;
    std::string region = Response{0, error.headers}.header("x-amz-bucket-region");
    if (region.empty()) region = detail_of(error, "Region");
    if (is_plain_name(region) && region != used.region) {
      next.region = region;
    } else {
      // Temporary keys expire in a long run, and something else may have renewed their file.
      const AwsSettings now = AwsSettings::from_environment();
      if (now.key_id.empty() || (now.secret == used.secret && now.token == used.token))
        return false;
      next.key_id = now.key_id;
      next.secret = now.secret;
      next.token = now.token;
    }
    const std::lock_guard lock(mutex_);
    settings_ = std::make_shared<const AwsSettings>(std::move(next));
    return true;
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<const AwsSettings> settings_ =
      std::make_shared<const AwsSettings>(AwsSettings::from_environment());
};

HttpSettings http_settings(const Access& access) {
  HttpSettings settings = HttpSettings::from_environment();
  const auto aws = access.current();
  if (!aws->certificates.empty()) settings.certificates = aws->certificates;
  return settings;
}

// Only the code is taken from the body, since the rest may quote the key's id and the token.
HttpError explained(HttpError error, const AwsSettings& used) {
  std::string reason = error.what();
  const std::string code = detail_of(error, "Code");
  if (is_plain_name(code)) reason += fmt::format(" ({})", code);
  if (error.status == 403 && used.key_id.empty()) {
    reason +=
        "; the request was unsigned: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a "
        "profile that holds keys in AWS_PROFILE";
  }
  HttpError result(reason, code == "RequestTimeout" ? Outlook::Transient : error.outlook,
                   error.status);
  result.headers = std::move(error.headers);
  return result;
}

class S3Object final : public RemoteObject {
 public:
  /// With a `query`, it is a request about the bucket, and the key only serves to name it.
  S3Object(std::shared_ptr<Access> access, S3Path path, std::string query = {})
      : RemoteObject(fmt::format("s3://{}/{}", path.bucket, path.key), http_settings(*access)),
        access_(std::move(access)),
        path_(std::move(path)),
        query_(std::move(query)) {}

  void get(const std::string& range, const Receiver& receiver) const override {
    for (int corrections = 0;; ++corrections) {
      const auto aws = access_->current();
      Url url = aws->url_of(path_.bucket, query_.empty() ? path_.key : "");
      url.query = query_;
      Signer signer;
      if (!aws->key_id.empty()) {
        signer = [&](const Url& to) { return sign_request(*aws, to, std::time(nullptr)); };
      }
      try {
        http_get(url, range, signer, settings(), receiver);
        return;
      } catch (const HttpError& error) {
        if (corrections == 2 || !access_->learn(*aws, error)) throw explained(error, *aws);
      }
    }
  }

 private:
  std::shared_ptr<Access> access_;
  S3Path path_;
  std::string query_;
};

pugi::xml_document read_page(const RemoteObject& request) {
  std::string page;
  const auto take = [&](std::string_view bytes) {
    page += bytes;
    if (page.size() > kMostPageBytes) throw HttpError("its listing does not end", Outlook::Final);
  };
  request.retrying([&] { request.get("", {[&](const Response&) { page.clear(); }, take}); });
  pugi::xml_document document;
  if (!parse_xml(document, page) || !document.child("ListBucketResult")) {
    throw HttpError("the server's answer is not a whole listing", Outlook::Final);
  }
  return document;
}

class S3Folder final : public Folder {
 public:
  explicit S3Folder(S3Path top)
      : Folder(fmt::format("s3://{}/{}", top.bucket, top.key)), top_(std::move(top)) {}

  std::vector<Entry> list(const std::string& prefix, Depth depth) const override {
    const S3Path start{top_.bucket, top_.key + inside(prefix)};
    std::vector<Entry> entries;
    std::set<std::string> tokens;
    for (std::string token;;) {
      // The signature needs the parameters in the order of their names.
      const S3Object request(
          access_, start,
          fmt::format("{}{}list-type=2&max-keys=1000&prefix={}",
                      token.empty() ? "" : "continuation-token=" + percent_encode(token) + "&",
                      depth == Depth::OneLevel ? "delimiter=%2F&" : "", percent_encode(start.key)));
      try {
        const pugi::xml_document document = read_page(request);
        const pugi::xml_node page = document.child("ListBucketResult");
        add_entries(page, entries);
        if (!page.child("IsTruncated").text().as_bool()) return entries;
        token = page.child_value("NextContinuationToken");
        if (token.empty() || !tokens.insert(token).second) {
          throw HttpError("its listing is cut short and does not say how to go on", Outlook::Final);
        }
      } catch (const HttpError& error) {
        fail_remote(request, error);
      }
    }
  }

  SourcePtr open(const Entry& entry) const override try {
    const S3Path path{top_.bucket, top_.key + inside(entry.path)};
    return remote_source(std::make_shared<S3Object>(access_, path), entry.size);
  } catch (const FileNotFoundError&) {
    return nullptr;
  }

 private:
  void add_entries(pugi::xml_node page, std::vector<Entry>& entries) const {
    const auto path_of = [&](const std::string& key) {
      if (key.starts_with(top_.key)) return key.substr(top_.key.size());
      throw HttpError("its listing strays to " + key, Outlook::Final);
    };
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
  std::shared_ptr<Access> access_ = std::make_shared<Access>();
};

}  // namespace

S3Path S3Path::parse(const std::string& url) {
  const std::string rest = url.substr(url.find("://") + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  S3Path path{rest.substr(0, slash), rest.substr(std::min(slash + 1, rest.size()))};
  if (!is_plain_name(path.bucket) || path.bucket.starts_with('.')) {
    fail<ValueError>("{}: expected s3://bucket/key; credentials go in the AWS_* variables",
                     public_name(url));
  }
  return path;
}

ObjectPtr s3_object(const S3Path& path) {
  return std::make_shared<S3Object>(std::make_shared<Access>(), path);
}

FolderPtr s3_folder(S3Path path) {
  if (!path.key.empty() && !path.key.ends_with('/')) path.key += '/';
  return std::make_shared<S3Folder>(std::move(path));
}

}  // namespace batchmill
