#include "io/aws.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/host.h"
#include "core/sync.h"
#include "core/text.h"
#include "io/connection.h"
#include "io/sha256.h"

namespace batchmill {
namespace {

using Section = std::map<std::string, std::string>;
using Sections = std::map<std::string, Section>;

std::string trimmed(std::string_view text) {
  text = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
}

// A setting that is indented below an empty one, such as "s3 =", is named "s3.<name>".
Sections read_profile_file(const char* variable, const char* name) {
  std::string path = first_variable({variable});
  if (path.empty()) path = fmt::format("~/.aws/{}", name);
  if (path.starts_with("~/")) path.replace(0, 1, first_variable({"HOME"}));
  std::ifstream file(path);
  Sections sections;
  Section* section = nullptr;
  std::string parent;
  size_t parent_indent = 0;
  for (std::string raw; std::getline(file, raw);) {
    const std::string line = trimmed(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '[') {
      section = &sections[trimmed(line.substr(1, line.find(']') - 1))];
      parent.clear();
    } else if (const size_t equals = line.find('='); section && equals != std::string::npos) {
      const std::string key = trimmed(line.substr(0, equals));
      const std::string value = trimmed(line.substr(equals + 1));
      const size_t indent = raw.find_first_not_of(" \t");
      if (indent <= parent_indent) parent.clear();
      (*section)[parent + key] = value;
      if (parent.empty() && value.empty()) {
        parent = key + ".";
        parent_indent = indent;
      }
    }
  }
  return sections;
}

Section read_profile() {
  Sections config = read_profile_file("AWS_CONFIG_FILE", "config");
  Sections credentials = read_profile_file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  std::string name = first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  if (name.empty()) name = "default";
  if (name != "default" && !credentials.contains(name) && !config.contains("profile " + name)) {
    fail<ValueError>("the AWS profile '{}' is in neither the credentials nor the config file",
                     name);
  }
  Section profile = credentials[name];
  profile.merge(config["profile " + name]);
  if (name == "default") profile.merge(config[name]);
  profile.merge(config["services " + profile["services"]]);
  return profile;
}

std::string first_of(std::initializer_list<std::string> values) {
  const auto* found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

void set_keys(AwsSettings& settings, Section& profile) {
  const std::string unsigned_access = first_variable({"AWS_NO_SIGN_REQUEST"});
  for (const char* yes : {"1", "yes", "true", "on"}) {
    if (strcasecmp(unsigned_access.c_str(), yes) == 0) return;
  }
  settings.key_id = trimmed(first_variable({"AWS_ACCESS_KEY_ID"}));
  settings.secret = trimmed(first_variable({"AWS_SECRET_ACCESS_KEY"}));
  settings.token = trimmed(first_variable({"AWS_SESSION_TOKEN"}));
  if (settings.key_id.empty() && settings.secret.empty()) {
    settings.key_id = profile["aws_access_key_id"];
    settings.secret = profile["aws_secret_access_key"];
    settings.token = profile["aws_session_token"];
  }
  if (settings.key_id.empty() != settings.secret.empty()) {
    fail<ValueError>("the AWS credentials lack their {}",
                     settings.secret.empty() ? "secret access key" : "access key id");
  }
  if ((settings.key_id + settings.token).find_first_of("\r\n") != std::string::npos) {
    fail<ValueError>("the AWS credentials hold a line break");
  }
}

bool is_host_label(std::string_view text) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

}  // namespace

AwsSettings AwsSettings::from_environment() {
  Section profile = read_profile();
  AwsSettings settings;
  set_keys(settings, profile);
  settings.region = first_of(
      {first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"}), profile["region"], "us-east-1"});
  settings.addressing = profile["s3.addressing_style"];
  settings.certificates = first_of({first_variable({"AWS_CA_BUNDLE"}), profile["ca_bundle"]});
  const std::string endpoint =
      first_of({first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
                profile["s3.endpoint_url"], profile["endpoint_url"]});
  if (!endpoint.empty()) {
    settings.endpoint = Url::parse(endpoint);
    if (!settings.endpoint) {
      fail<ValueError>("expected a URL that starts with http:// or https:// as the S3 endpoint");
    }
  }
  return settings;
}

Url AwsSettings::url_of(const std::string& bucket, const std::string& key) const {
  if (!endpoint && !is_host_label(region)) fail<ValueError>("'{}' is not an AWS region", region);
  Url url = endpoint.value_or(
      Url{"https", "",
          fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "")});
  if (url.path.ends_with('/')) url.path.pop_back();
  url.query.clear();
  // A name with dots in it would not match the server's certificate.
  if (is_host_label(bucket) && (endpoint ? addressing == "virtual" : addressing != "path")) {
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
  Section added{{"x-amz-content-sha256", no_body}, {"x-amz-date", time}};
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
