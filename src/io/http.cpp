#include "io/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <sstream>

#include "core/text.h"
#include "io/pause.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;
using Clock = std::chrono::steady_clock;

constexpr int kMostRedirects = 10;
constexpr int64_t kFirstPauseMs = 100;
constexpr int64_t kMostPauseSeconds = 30;
// Hugging Face counts requests over five minutes.
constexpr int64_t kMostQuotaSeconds = 300;

// Retry-After is a number of seconds, or a date by the server's clock.
int64_t retry_after(const Response& response) {
  if (const auto seconds = response.number("retry-after")) return *seconds;
  const std::time_t then = curl_getdate(response.header("retry-after").c_str(), nullptr);
  const std::time_t now = curl_getdate(response.header("date").c_str(), nullptr);
  return then < 0 ? 0 : std::max<int64_t>(0, then - (now < 0 ? std::time(nullptr) : now));
}

// RateLimit lists quotas, each with the requests that remain and the seconds until it is full
// again: "api";r=0;t=55. Those seconds are rounded down.
int64_t quota_reset(const Response& response) {
  std::string text = response.header("ratelimit");
  std::erase(text, ' ');
  std::istringstream quotas(text);
  int64_t longest = 0;
  for (std::string quota; std::getline(quotas, quota, ',');) {
    const auto parameter = [&](std::string_view start) {
      const size_t at = quota.find(start);
      if (at == quota.npos) return std::optional<int64_t>();
      const std::string rest = quota.substr(at + start.size());
      return parse_count(rest.substr(0, rest.find(';')));
    };
    const std::optional<int64_t> seconds = parameter(";t=");
    if (seconds && parameter(";r=") == 0)
      longest = std::max(longest, std::min(*seconds, kMostQuotaSeconds) + 1);
  }
  return longest;
}

int64_t pause_after(int failures, const HttpError& error) {
  const int64_t most = std::min(kFirstPauseMs << std::min(failures, 16), 1000 * kMostPauseSeconds);
  // The clock's last digits keep threads and ranks that failed together from returning together.
  const int64_t spread = most / 2 + Clock::now().time_since_epoch().count() / 1000 % (most / 2);
  const Response answer{error.status, error.headers};
  return std::max({spread, 1000 * std::min(retry_after(answer), kMostPauseSeconds),
                   error.status == 429 ? 1000 * quota_reset(answer) : 0});
}

}  // namespace

Answerer http_get(const Url& url, const std::string& range, const Credentials& credentials,
                  const HttpSettings& settings, const Receiver& receiver) {
  Answerer at{url};
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    std::vector<std::string> headers;
    if (credentials.headers && at.trusted) headers = credentials.headers(at.url);
    headers.emplace_back("Accept-Encoding: identity");
    if (!range.empty()) headers.push_back("Range: bytes=" + range);
    const std::optional<Redirect> redirect = send_request(at.url, headers, settings, receiver);
    if (!redirect) return at;
    std::optional<Url> next = Url::parse(redirect->location);
    if (!next || (at.url.scheme == "https" && next->scheme != "https")) {
      throw HttpError(
          fmt::format("the server redirects to {}, which is not {}",
                      public_name(redirect->location), next ? "encrypted" : "an HTTP URL"),
          Outlook::Final);
    }
    // Once another host has had a say, it could aim our credentials at any path of the first.
    const bool at_home = next->origin() == url.origin();
    at.trusted = at.trusted &&
                 ((credentials.follow && credentials.follow(redirect->response, *next)) || at_home);
    next->login = at.trusted && at_home ? url.login : "";
    at.url = *std::move(next);
  }
  throw HttpError(fmt::format("the server redirects over {} times", kMostRedirects),
                  Outlook::Final);
}

ContentRange ContentRange::of(const Response& response, int64_t begin) {
  const std::string text = lower_case(response.header("content-range"));
  const std::string start = fmt::format("bytes {}-", begin);
  const size_t slash = text.find('/');
  if (text.starts_with(start) && slash != std::string::npos) {
    const auto last = parse_count(text.substr(start.size(), slash - start.size()));
    const auto size = parse_count(text.substr(slash + 1));
    if (last && *last >= begin && *last < INT64_MAX && (size || text.ends_with("/*"))) {
      return {begin, *last + 1, size};
    }
  }
  throw HttpError(fmt::format("asked for bytes from {}, the server sent the range '{}'", begin,
                              printable(text.substr(0, 80))),
                  Outlook::Final);
}

void RemoteObject::retrying(const std::function<void()>& attempt,
                            const std::function<int64_t()>& reached) const {
  int64_t furthest = reached ? reached() : 0;
  for (int failures = 0;; ++failures) {
    int64_t pause = 0;
    try {
      attempt();
      has_answered_ = true;
      return;
    } catch (const HttpError& error) {
      if (error.outlook == Outlook::Final) throw;
      if (const int64_t now = reached ? reached() : 0; now > furthest) {
        furthest = now;
        failures = 0;
        has_answered_ = true;
      }
      // A host that has never answered is more likely mistyped or out of reach than busy.
      const bool hopeless = error.outlook == Outlook::Unreachable && !has_answered_;
      if (failures >= std::min(settings_.retries, hopeless ? 1 : INT32_MAX)) {
        if (failures == 0) throw;
        throw HttpError(fmt::format("{} (tried {} times)", error.what(), failures + 1),
                        Outlook::Final, error.status);
      }
      pause = pause_after(failures, error);
    }
    pause_for(pause);
  }
}

void fail_remote(const RemoteObject& object, const HttpError& error) {
  const std::string name = public_name(object.location());
  if (error.status == 404 || error.status == 410) {
    fail<FileNotFoundError>("{}: no such file: {}", name, error.what());
  }
  const std::string message = fmt::format("{}: cannot read it: {}", name, error.what());
  if (error.status == 401 || error.status == 403) throw AccessDenied(message);
  throw Error(message);
}

}  // namespace batchmill
