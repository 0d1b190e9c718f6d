#include <utility>

#include "core/sync.h"
#include "io/http.h"
#include "io/hub.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

// Where an object's redirects led, so that they cost a round trip once and not on every read. They
// often lead to a signed URL, which expires, and may hold for one range of bytes alone.
class Shortcut {
 public:
  using Known = std::shared_ptr<const Answerer>;

  Known get() const {
    const std::lock_guard lock(mutex_);
    return known_;
  }

  void offer(Answerer found) {
    const std::lock_guard lock(mutex_);
    if (!known_ && refusals_ < kMostRefusals) known_ = std::make_shared<Answerer>(std::move(found));
  }

  void served() {
    const std::lock_guard lock(mutex_);
    refusals_ = 0;
  }

  void forget(const Known& used, bool refused) {
    const std::lock_guard lock(mutex_);
    if (known_ != used) return;
    known_ = nullptr;
    refusals_ += refused ? 1 : 0;
  }

 private:
  // One may have expired. Several in a row that serve nothing are each good for one request.
  static constexpr int kMostRefusals = 3;

  mutable Mutex mutex_;
  Known known_;
  int refusals_ = 0;
};

class HttpObject final : public RemoteObject {
 public:
  HttpObject(const std::string& location, Url url)
      : RemoteObject(location, HttpSettings::from_environment()),
        url_(std::move(url)),
        hub_token_(hub_token(url_)) {}

  void get(const std::string& range, const Receiver& receiver) const override {
    if (try_shortcut(range, receiver)) return;
    try {
      Answerer last = from_the_start(range, receiver);
      if (last.url.target() != url_.target()) shortcut_.offer(std::move(last));
    } catch (const HttpError& error) {
      if (!hub_token_) throw;
      const bool is_known = !hub_token_->read().empty() || !url_.login.empty();
      HttpError explained(error.what() + hub_remedy(error.status, is_known), error.outlook,
                          error.status);
      explained.headers = error.headers;
      throw std::move(explained);
    }
  }

 private:
  Credentials credentials() const {
    return {[this](const Url&) -> std::vector<std::string> {
      const std::string token = hub_token_ ? hub_token_->read() : "";
      if (token.empty()) return {};
      return {"Authorization: Bearer " + token};
    }};
  }

  // A token that has expired must not keep its owner from a public file.
  Answerer from_the_start(const std::string& range, const Receiver& receiver) const {
    try {
      return http_get(url_, range, credentials(), settings(), receiver);
    } catch (const HttpError& error) {
      if (error.status != 401 || !hub_token_ || hub_token_->read().empty()) throw;
    }
    return {http_get(url_, range, {}, settings(), receiver).url, false};
  }

  bool try_shortcut(const std::string& range, const Receiver& receiver) const {
    const Shortcut::Known known = shortcut_.get();
    if (!known) return false;
    bool accepted = false;
    const auto begin = [&](const Response& response) {
      receiver.begin(response);
      accepted = true;
    };
    try {
      http_get(known->url, range, known->trusted ? credentials() : Credentials{}, settings(),
               {begin, receiver.take});
      shortcut_.served();
      return true;
    } catch (const HttpError& error) {
      const bool refused = !accepted && error.outlook == Outlook::Final;
      shortcut_.forget(known, refused && error.status != 416);
      if (!refused) throw;
      return false;
    }
  }

  Url url_;
  std::optional<Token> hub_token_;
  mutable Shortcut shortcut_;
};

}  // namespace

ObjectPtr http_object(const std::string& url) {
  std::optional<Url> parsed = Url::parse(url);
  if (!parsed) fail<ValueError>("{}: the URL is malformed", public_name(url));
  return std::make_shared<HttpObject>(url, *std::move(parsed));
}

}  // namespace batchmill
