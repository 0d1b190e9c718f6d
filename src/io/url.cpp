#include "io/url.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <sstream>

#include "core/base.h"
#include "core/text.h"

namespace batchmill {
namespace {

bool is_alphanumeric(char letter) {
  return static_cast<unsigned char>(letter) < 128 && std::isalnum(letter) != 0;
}

}  // namespace

std::string scheme_of(std::string_view location) {
  const size_t end = location.find("://");
  std::string scheme(location.substr(0, end == std::string_view::npos ? 0 : end));
  if (!std::ranges::all_of(scheme, [](char c) { return is_alphanumeric(c) || c == '+'; }))
    return {};
  return lower_case(scheme);
}

std::string mangled_url(const std::string& path) {
  const size_t colon = path.find(":/");
  if (colon == path.npos || !scheme_of(path).empty() || path.find('/') < colon) return {};
  size_t begin = colon;
  while (begin > 0 && is_alphanumeric(path[begin - 1])) --begin;
  const std::string scheme = lower_case(path.substr(begin, colon - begin));
  if (scheme != "http" && scheme != "https" && !is_bucket_scheme(scheme)) return {};
  return scheme + "://" +
         path.substr(std::min(path.find_first_not_of('/', colon + 1), path.size()));
}

std::string public_name(const std::string& location) {
  if (const std::string meant = mangled_url(location); !meant.empty()) {
    // It keeps its start, and so stays a path that shows what is wrong with it.
    const std::string name = public_name(meant);
    const size_t host = location.find_first_not_of('/', location.find(":/") + 1);
    return location.substr(0, host) + name.substr(name.find("://") + 3);
  }
  const std::string scheme = scheme_of(location);
  if (scheme.empty()) return location;
  if (const auto url = Url::parse(location)) return url->origin() + url->path;
  std::string rest = location.substr(scheme.size() + 3);
  if (is_bucket_scheme(scheme) && rest.find_first_of(":@?") >= rest.find('/')) {
    // A key may hold a question mark, but a signature behind one was pasted from another URL.
    const size_t query = rest.find('?');
    const bool is_signed = lower_case(rest).find("signature=", query) != rest.npos;
    return scheme + "://" + rest.substr(0, is_signed ? query : rest.size());
  }
  // In a malformed URL, a password may hold any character and so may a query.
  const size_t at = rest.rfind('@');
  if (at != std::string::npos && rest.find('?') < at) return scheme + "://...";
  if (at != std::string::npos) rest.erase(0, at + 1);
  return scheme + "://" + rest.substr(0, rest.find_first_of("?#"));
}

bool public_name_is_whole(const std::string& location) {
  // The signatures of S3, CloudFront, Google and Azure.
  constexpr auto kNeutral = std::to_array<std::string_view>({"awsaccesskeyid",
                                                             "signature",
                                                             "expires",
                                                             "policy",
                                                             "key-pair-id",
                                                             "googleaccessid",
                                                             "sig",
                                                             "se",
                                                             "st",
                                                             "sp",
                                                             "spr",
                                                             "sr",
                                                             "srt",
                                                             "ss",
                                                             "sv",
                                                             "si",
                                                             "sip",
                                                             "skoid",
                                                             "sktid",
                                                             "skt",
                                                             "ske",
                                                             "sks",
                                                             "skv"});
  const std::optional<Url> url = Url::parse(location);
  std::istringstream query(url ? url->query : "");
  for (std::string name; std::getline(query, name, '&');) {
    if (name == "download=true" || name == "download=1") continue;
    name = lower_case(name.substr(0, name.find('=')));
    if (name.starts_with("x-amz-") || name.starts_with("x-goog-")) continue;
    if (std::ranges::find(kNeutral, name) == kNeutral.end()) return false;
  }
  return true;
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    if (is_alphanumeric(letter) || std::string_view("-._~").find(letter) != std::string::npos ||
        kept.find(letter) != std::string::npos) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return encoded;
}

std::optional<Url> Url::parse(const std::string& text) {
  const std::string scheme = scheme_of(text);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  // People paste URLs with spaces and accents in them, as a browser shows them.
  const std::string escaped = percent_encode(text, "%!#$&'()*+,/:;=?@[]");
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, escaped.c_str(), 0) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    curl_url_get(parsed.get(), which, &value, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(value, curl_free);
    return std::string(value ? value : "");
  };
  Url url{scheme, "", part(CURLUPART_HOST), part(CURLUPART_PATH), part(CURLUPART_QUERY)};
  const std::string port = part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  if (!port.empty()) url.host += ":" + port;
  url.login =
      part(CURLUPART_USER, CURLU_URLDECODE) + ":" + part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  if (url.login == ":") url.login.clear();
  return url;
}

std::string location_in(const std::string& folder, const std::string& name) {
  const bool is_http = scheme_of(folder).starts_with("http");
  const size_t end = std::min(is_http ? folder.find_first_of("?#") : folder.size(), folder.size());
  const std::string base = folder.substr(0, end);
  return base + (base.ends_with('/') ? "" : "/") + (is_http ? percent_encode(name, "/") : name) +
         folder.substr(end);
}

}  // namespace batchmill
