#include "io/aws.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/host.h"
#include "core/sync.h"
#include "core/text.h"
#include "io/aws_profile.h"
#include "io/secrets.h"
#include "io/sha256.h"

namespace batchmill {
namespace {

std::string first_of(std::initializer_list<std::string> values) {
  const auto* found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

void find_keys(AwsSettings& settings, AwsProfile& profile) {
  settings.how_to_sign =
      "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile that holds keys in "
      "AWS_PROFILE";
  for (const char* source : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
    if (!profile.settings.contains(source)) continue;
    settings.how_to_sign = fmt::format(
        "the profile '{}' gets its keys by {}, so export them with `aws configure "
        "export-credentials --format env`",
        profile.name, source);
  }
  if (means_yes(first_variable({"AWS_NO_SIGN_REQUEST"}))) return;
  const char* what = "the AWS credentials";
  settings.set_keys(first_variable({"AWS_ACCESS_KEY_ID"}),
                    first_variable({"AWS_SECRET_ACCESS_KEY"}),
                    first_variable({"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"}), what);
  if (settings.has_credentials()) return;
  AwsSection& keys = profile.keys;
  settings.set_keys(keys["aws_access_key_id"], keys["aws_secret_access_key"],
                    first_of({keys["aws_session_token"], keys["aws_security_token"]}), what);
}

bool is_host_label(std::string_view text) {
  return !text.empty() && text.size() < 64 && text.front() != '-' && text.back() != '-' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == text.npos;
}

// Each of AWS's partitions has a domain of its own.
std::string_view domain_of(std::string_view region) {
  constexpr auto kDomains = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"cn-", "amazonaws.com.cn"},
       {"eusc-", "amazonaws.eu"},
       {"us-iso-", "c2s.ic.gov"},
       {"us-isob-", "sc2s.sgov.gov"},
       {"eu-isoe-", "cloud.adc-e.uk"},
       {"us-isof-", "csp.hci.ic.gov"}});
  for (const auto& [start, domain] : kDomains) {
    if (region.starts_with(start)) return domain;
  }
  return "amazonaws.com";
}

// Whether it is "s3", "s3-<region>" or "s3.<region>" in the domain, with or without the bucket.
// Other names there are those of AWS's customers.
bool is_s3_host(std::string_view host, const std::string& bucket, std::string_view domain) {
  if (!host.ends_with(fmt::format(".{}", domain))) return false;
  host.remove_suffix(domain.size() + 1);
  const auto is_service = [](std::string_view name) {
    if (!name.starts_with("s3-") && !name.starts_with("s3.")) return name == "s3";
    // "s3.s3" and "s3.s3-<region>" would be a bucket that is named "s3".
    return is_host_label(name.substr(3)) && !name.substr(3).starts_with("s3");
  };
  return is_service(host) ||
         (host.starts_with(bucket + ".") && is_service(host.substr(bucket.size() + 1)));
}

}  // namespace

AwsSettings AwsSettings::from_environment() {
  AwsProfile profile = read_aws_profile();
  const auto setting = [&](std::initializer_list<const char*> variables, const char* key) {
    return first_of({first_variable(variables), profile.settings[key]});
  };
  AwsSettings settings;
  find_keys(settings, profile);
  settings.region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
  if (settings.region.empty() || settings.region == "aws-global") settings.region = "us-east-1";
  settings.addressing = profile.settings["s3.addressing_style"];
  settings.certificates = setting({"AWS_CA_BUNDLE"}, "ca_bundle");
  if (means_yes(setting({"AWS_USE_FIPS_ENDPOINT"}, "use_fips_endpoint")))
    settings.service += "-fips";
  if (means_yes(first_of({profile.settings["s3.use_dualstack_endpoint"],
                          setting({"AWS_USE_DUALSTACK_ENDPOINT"}, "use_dualstack_endpoint")}))) {
    settings.service += ".dualstack";
  }
  const std::string endpoint =
      first_of({setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "s3.endpoint_url"),
                profile.settings["endpoint_url"]});
  if (endpoint.empty() || means_yes(setting({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"},
                                            "ignore_configured_endpoint_urls"))) {
    return settings;
  }
  settings.endpoint = Url::parse(endpoint);
  if (!settings.endpoint) {
    fail<ValueError>("expected a URL that starts with http:// or https:// as the S3 endpoint");
  }
  return settings;
}

void AwsSettings::set_keys(std::string_view id, std::string_view key, std::string_view session,
                           std::string_view what) {
  key_id = trim_spaces(id);
  secret = trim_spaces(key);
  token = trim_spaces(session);
  if (key_id.empty() != secret.empty()) {
    fail<ValueError>("{} lack their {}", what,
                     secret.empty() ? "secret access key" : "access key id");
  }
  if ((key_id + token).find_first_of("\r\n") != std::string::npos) {
    fail<ValueError>("{} hold a line break", what);
  }
}

bool AwsSettings::is_own_host(const Url& url, const std::string& bucket) const {
  const std::string_view domain = domain_of(region);
  return (!endpoint || is_s3_host(endpoint->host, bucket, domain)) &&
         is_s3_host(url.host, bucket, domain);
}

Url AwsSettings::url_of(const std::string& bucket, const std::string& key) const {
  if (!endpoint && !is_host_label(region)) fail<ValueError>("'{}' is not an AWS region", region);
  Url url = endpoint.value_or(
      Url{"https", "", fmt::format("{}.{}.{}", service, region, domain_of(region))});
  if (url.path.ends_with('/')) url.path.pop_back();
  url.query.clear();
  // A name with dots in it would not match the server's certificate.
  if (is_host_label(bucket) && bucket.size() > 2 &&
      (endpoint ? addressing == "virtual" : addressing != "path")) {
    url.host = bucket + "." + url.host;
    url.path += '/';
  } else {
    url.path += "/" + bucket + (key.empty() ? "" : "/");
  }
  url.path += percent_encode(key, "/");
  return url;
}

// libcurl can sign too, but its versions disagree on how to escape the path and the query.
std::vector<std::string> sign_request(const AwsSettings& settings, const Url& url, std::time_t now,
                                      std::map<std::string, std::string> headers) {
  // This keeps a fork out while OpenSSL holds its locks.
  Mutex busy;
  const std::lock_guard lock(busy);
  std::tm utc{};
  std::array<char, 32> buffer{};
  std::strftime(buffer.data(), buffer.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
  const std::string time = buffer.data();
  const std::string no_body = sha256("");
  AwsSection added{{"x-amz-content-sha256", no_body}, {"x-amz-date", time}};
  if (!settings.token.empty()) added["x-amz-security-token"] = settings.token;
  headers.insert(added.begin(), added.end());
  headers["host"] = url.host;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string request =
      fmt::format("GET\n{}\n{}\n{}\n{}\n{}", url.path, url.query, lines, names, no_body);
  const std::vector<std::string> steps{time.substr(0, 8), settings.region, "s3", "aws4_request"};
  std::string key = "AWS4" + settings.secret;
  for (const std::string& step : steps) key = hmac_sha256(key, step);
  const std::string scope = join(steps, "/");
  const std::string signature =
      hmac_sha256(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, sha256(request)));

  std::vector<std::string> result{fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      settings.key_id, scope, names, hexadecimal(signature))};
  for (const auto& [name, value] : added) result.push_back(fmt::format("{}: {}", name, value));
  return result;
}

}  // namespace batchmill
