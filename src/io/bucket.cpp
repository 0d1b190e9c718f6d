#include "io/bucket.h"

#include <pugixml.hpp>

#include <algorithm>
#include <ctime>
#include <tuple>
#include <utility>

#include "core/held_messages.h"
#include "core/sync.h"
#include "io/aws.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

// Empty if the body of the answer has no such element.
std::string detail_of(const HttpError& error, std::string_view name) {
  pugi::xml_document body;
  parse_bucket_xml(body, error.body);
  return body.find_node([&](pugi::xml_node node) { return node.name() == name; }).child_value();
}

AwsSettings settings_for(const Bucket& bucket) {
  const bool is_google = bucket.scheme == "gs";
  AwsSettings settings = is_google ? AwsSettings::for_google() : AwsSettings::from_environment();
  if (!bucket.options.requester_pays) return settings;
  if (!settings.has_credentials()) {
    fail<ValueError>("{}: requester_pays needs credentials, to say who pays: {}", bucket.url_of(""),
                     settings.how_to_sign);
  }
  if (is_google && settings.project.empty()) {
    fail<ValueError>("{}: requester_pays needs the project that pays in GOOGLE_CLOUD_PROJECT",
                     bucket.url_of(""));
  }
  return settings;
}

}  // namespace

class BucketAccess {
 public:
  explicit BucketAccess(Bucket bucket)
      : bucket_(std::move(bucket)),
        settings_(std::make_shared<const AwsSettings>(settings_for(bucket_))) {}

  const Bucket& bucket() const { return bucket_; }

  std::shared_ptr<const AwsSettings> current() const {
    const std::lock_guard lock(mutex_);
    return settings_;
  }

  // Whether a request that was refused under `used` may now fare better.
  bool learn(const AwsSettings& used, const HttpError& error) {
    const int status = error.status;
    if (status / 100 != 3 && status != 400 && status != 401 && status != 403) return false;
    AwsSettings next = used;
    std::string region = Response{0, error.headers}.header("x-amz-bucket-region");
    if (region.empty()) region = detail_of(error, "Region");
    if (is_plain_name(region) && region != used.region) {
      next.region = region;
    } else if (!renew(next)) {
      return false;
    }
    const std::lock_guard lock(mutex_);
    settings_ = std::make_shared<const AwsSettings>(std::move(next));
    return true;
  }

 private:
  // Temporary keys expire in a long run, and something else may have renewed their file.
  bool renew(AwsSettings& settings) const {
    // A lock is held, so a warning about a half-written file has nowhere to go.
    AwsSettings now;
    HeldMessages().collect([&] { now = settings_for(bucket_); });
    const auto secrets = [](auto& of) {
      return std::tie(of.key_id, of.secret, of.token, of.bearer);
    };
    if (!now.has_credentials() || secrets(now) == secrets(settings)) return false;
    secrets(settings) = secrets(now);
    return true;
  }

  Bucket bucket_;
  mutable Mutex mutex_;
  std::shared_ptr<const AwsSettings> settings_;
};

namespace {

HttpSettings http_settings(const BucketAccess& access) {
  HttpSettings settings = HttpSettings::from_environment();
  const auto aws = access.current();
  if (!aws->certificates.empty()) settings.certificates = aws->certificates;
  return settings;
}

// AWS's own keys never hold such letters, but those of other stores may.
bool looks_mistyped(const AwsSettings& used) {
  return std::ranges::any_of(used.key_id + used.secret + used.token + used.region, [](char letter) {
    return letter <= ' ' || letter > '~' || letter == '"' || letter == '\'';
  });
}

// Only the code is taken from the body, since the rest may quote the key's id and the token.
HttpError explained(HttpError error, const AwsSettings& used, const Bucket& bucket) {
  std::string reason = error.what();
  const std::string code = detail_of(error, "Code");
  if (is_plain_name(code)) reason += fmt::format(" ({})", code);
  // S3 does not say that it wants to be paid.
  const bool may_charge =
      code == "UserProjectMissing" || (code == "AccessDenied" && bucket.scheme == "s3");
  if ((error.status == 401 || error.status == 403) && !used.has_credentials()) {
    reason += "; the request was unsigned: " + used.how_to_sign;
  } else if ((error.status == 400 || error.status == 403) && looks_mistyped(used)) {
    reason +=
        "; the keys or the region hold a quote, a space or a letter that is not ASCII, and in a "
        "profile even quotes and comments are part of a value";
  } else if (may_charge && !bucket.options.requester_pays) {
    reason += "; if the bucket charges its readers, pass requester_pays=True";
  } else if (code == "RequestTimeTooSkewed") {
    reason += "; set this machine's clock";
  } else if (error.status == 401 && !used.bearer.empty()) {
    reason += "; the token may have expired";
  }
  HttpError result(reason, code == "RequestTimeout" ? Outlook::Transient : error.outlook,
                   error.status);
  result.headers = std::move(error.headers);
  return result;
}

class BucketObject final : public RemoteObject {
 public:
  BucketObject(std::shared_ptr<BucketAccess> access, std::string key, std::string query)
      : RemoteObject(access->bucket().url_of(key), http_settings(*access)),
        access_(std::move(access)),
        key_(query.empty() ? std::move(key) : ""),
        query_(std::move(query)) {}

  RemoteOptions options() const override { return access_->bucket().options; }

  void get(const std::string& range, const Receiver& receiver) const override {
    for (int corrections = 0;; ++corrections) {
      const auto aws = access_->current();
      try {
        http_get(url(*aws), range, credentials(*aws), settings(), receiver);
        return;
      } catch (const HttpError& error) {
        if (corrections == 2 || !access_->learn(*aws, error)) {
          throw explained(error, *aws, access_->bucket());
        }
      }
    }
  }

 private:
  bool pays(std::string_view scheme) const {
    return options().requester_pays && access_->bucket().scheme == scheme;
  }

  Url url(const AwsSettings& aws) const {
    Url url = aws.url_of(access_->bucket().name, key_);
    url.query = query_;
    // Google has a header for this too, but not among the x-amz headers of a signature.
    if (pays("gs"))
      url.query +=
          (query_.empty() ? "userProject=" : "&userProject=") + percent_encode(aws.project);
    return url;
  }

  Credentials credentials(const AwsSettings& aws) const {
    const auto headers = [this, &aws](const Url& to) -> std::vector<std::string> {
      // A request may prove its sender in one way only.
      if (!aws.has_credentials() || to.query.find("Signature=") != to.query.npos) return {};
      if (!aws.bearer.empty()) return {"Authorization: Bearer " + aws.bearer};
      if (!pays("s3")) return sign_request(aws, to, std::time(nullptr));
      auto lines =
          sign_request(aws, to, std::time(nullptr), {{"x-amz-request-payer", "requester"}});
      lines.emplace_back("x-amz-request-payer: requester");
      return lines;
    };
    const auto follow = [this, &aws](const Response& redirect, const Url& to) {
      // A signature holds for one region, so the request starts anew for the right one.
      const std::string region = redirect.header("x-amz-bucket-region");
      if (is_plain_name(region) && region != aws.region) {
        HttpError moved("the server names another region each time", Outlook::Final,
                        redirect.status);
        moved.headers = redirect.headers;
        throw std::move(moved);
      }
      return aws.is_own_host(to, access_->bucket().name);
    };
    return {headers, follow};
  }

  std::shared_ptr<BucketAccess> access_;
  std::string key_;
  std::string query_;
};

}  // namespace

std::shared_ptr<BucketAccess> bucket_access(Bucket bucket) {
  return std::make_shared<BucketAccess>(std::move(bucket));
}

ObjectPtr bucket_object(std::shared_ptr<BucketAccess> access, std::string key, std::string query) {
  return std::make_shared<BucketObject>(std::move(access), std::move(key), std::move(query));
}

bool parse_bucket_xml(pugi::xml_document& document, std::string_view text) {
  return document.load_buffer(
      text.data(), text.size(),
      pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single);
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && text.size() < 256 && percent_encode(text) == text;
}

}  // namespace batchmill
