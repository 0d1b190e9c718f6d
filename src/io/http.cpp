#include "io/http.h"

#include <algorithm>
#include <chrono>

#include "core/sync.h"
#include "io/pause.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;
using Clock = std::chrono::steady_clock;

constexpr int kMostRedirects = 10;
constexpr int64_t kFirstPauseMs = 100;
constexpr int64_t kMostPauseSeconds = 30;

int64_t pause_after(int failures, const HttpError& error) {
  const int64_t most = std::min(kFirstPauseMs << std::min(failures, 16), 1000 * kMostPauseSeconds);
  // The clock's last digits keep threads and ranks that failed together from returning together.
  const int64_t spread = most / 2 + Clock::now().time_since_epoch().count() / 1000 % (most / 2);
  const int64_t asked = Response{0, error.headers}.number("retry-after").value_or(0);
  return std::max(spread, 1000 * std::min(asked, kMostPauseSeconds));
}

class HttpObject final : public RemoteObject {
 public:
  HttpObject(const std::string& location, Url url)
      : RemoteObject(location, HttpSettings::from_environment()), url_(std::move(url)) {}

  void get(const std::string& range, const Receiver& receiver) const override {
    if (const std::optional<Url> known = shortcut()) {
      try {
        http_get(*known, range, {}, settings(), receiver);
        return;
      } catch (const HttpError& error) {
        set_shortcut(std::nullopt);
        // Redirects often lead to signed URLs, which expire.
        if (error.status == 0 || error.outlook != Outlook::Final) throw;
      }
    }
    Url last = http_get(url_, range, {}, settings(), receiver);
    if (last.target() != url_.target()) set_shortcut(std::move(last));
  }

 private:
  std::optional<Url> shortcut() const {
    const std::lock_guard lock(mutex_);
    return shortcut_;
  }

  void set_shortcut(std::optional<Url> url) const {
    const std::lock_guard lock(mutex_);
    shortcut_ = std::move(url);
  }

  Url url_;
  mutable Mutex mutex_;
  // Where the redirects led, so that they cost a round trip once and not on every read.
  mutable std::optional<Url> shortcut_;
};

}  // namespace

Url http_get(const Url& url, const std::string& range, const Signer& signer,
             const HttpSettings& settings, const Receiver& receiver) {
  Url current = url;
  bool at_home = true;
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    std::vector<std::string> headers;
    if (signer && at_home) headers = signer(current);
    headers.emplace_back("Accept-Encoding: identity");
    if (!range.empty()) headers.push_back("Range: bytes=" + range);
    const std::optional<std::string> location = send_request(current, headers, settings, receiver);
    if (!location) return current;
    std::optional<Url> next = Url::parse(*location);
    if (!next || (current.scheme == "https" && next->scheme != "https")) {
      throw HttpError(fmt::format("the server redirects to {}, which is not {}",
                                  public_name(*location), next ? "encrypted" : "an HTTP URL"),
                      Outlook::Final);
    }
    // Once another host has had a say, it could aim our credentials at any path of the first.
    at_home = at_home && next->origin() == url.origin();
    next->login = at_home ? url.login : "";
    current = *std::move(next);
  }
  throw HttpError(fmt::format("the server redirects over {} times", kMostRedirects),
                  Outlook::Final);
}

ContentRange ContentRange::of(const Response& response, int64_t begin) {
  const std::string text = response.header("content-range");
  const std::string start = fmt::format("bytes {}-", begin);
  const size_t slash = text.find('/');
  if (text.starts_with(start) && slash != std::string::npos) {
    const auto last = parse_count(text.substr(start.size(), slash - start.size()));
    if (last && *last >= begin && *last < INT64_MAX) {
      return {begin, *last + 1, parse_count(text.substr(slash + 1))};
    }
  }
  throw HttpError(fmt::format("asked for bytes from {}, the server sent the range '{}'", begin,
                              text.substr(0, 80)),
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

ObjectPtr http_object(const std::string& url) {
  std::optional<Url> parsed = Url::parse(url);
  if (!parsed) fail<ValueError>("{}: the URL is malformed", public_name(url));
  return std::make_shared<HttpObject>(url, *std::move(parsed));
}

void fail_remote(const RemoteObject& object, const HttpError& error) {
  const std::string name = public_name(object.location());
  if (error.status == 404 || error.status == 410) {
    fail<FileNotFoundError>("{}: no such file: {}", name, error.what());
  }
  const std::string message = fmt::format("{}: cannot read it: {}", name, error.what());
  if (error.status == 403) throw AccessDenied(message);
  throw Error(message);
}

}  // namespace batchmill
