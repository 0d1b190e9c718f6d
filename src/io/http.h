#pragma once

#include <atomic>
#include <memory>

#include "io/connection.h"
#include "io/remote_options.h"

/// What downloads and remote sources share: redirects, credentials, ranges and retries.
namespace batchmill {

/// What proves who asks. Either part may be unset.
struct Credentials {
  /// The headers for one request.
  std::function<std::vector<std::string>(const Url&)> headers;
  /// Whether they may follow this redirect to another origin. It may throw HttpError.
  std::function<bool(const Response&, const Url&)> follow;
};

/// The URL that answered a request.
struct Answerer {
  Url url;
  /// Whether the credentials went all the way there.
  bool trusted = true;
};

/// One GET, with its redirects. `range` is the value of the Range header, or empty. The URL's login
/// goes to its own origin only, and so do the credentials unless they say otherwise.
Answerer http_get(const Url& url, const std::string& range, const Credentials& credentials,
                  const HttpSettings& settings, const Receiver& receiver);

/// What a 206 answer holds.
struct ContentRange {
  int64_t begin = 0;
  int64_t end = 0;
  /// Of the whole object, if the server knows it.
  std::optional<int64_t> size;

  /// Throws HttpError unless the answer starts at byte `begin`.
  static ContentRange of(const Response& response, int64_t begin);
};

/// Something on a server. Many threads may use it at once.
class RemoteObject {
 public:
  RemoteObject(std::string location, HttpSettings settings)
      : location_(std::move(location)), settings_(std::move(settings)) {}
  virtual ~RemoteObject() = default;

  /// It may hold credentials; `public_name` removes them.
  const std::string& location() const { return location_; }

  /// Those that it was opened with, which hold for the files that it refers to.
  virtual RemoteOptions options() const { return {}; }

  /// One attempt. Throws HttpError.
  virtual void get(const std::string& range, const Receiver& receiver) const = 0;

  /// Runs `attempt` again, after a growing pause, while it fails in a way that may pass. The count
  /// starts anew whenever `reached` gives a new highest value. Throws the last HttpError.
  void retrying(const std::function<void()>& attempt,
                const std::function<int64_t()>& reached = {}) const;

 protected:
  const HttpSettings& settings() const { return settings_; }

 private:
  std::string location_;
  HttpSettings settings_;
  mutable std::atomic<bool> has_answered_ = false;
};

using ObjectPtr = std::shared_ptr<const RemoteObject>;

/// Throws ValueError if `url` is malformed. Sends nothing.
ObjectPtr http_object(const std::string& url);

/// The server answered 401 or 403.
class AccessDenied : public Error {
 public:
  using Error::Error;
};

/// Throws `error` with the object's name in front, as FileNotFoundError or AccessDenied if it means
/// that.
[[noreturn]] void fail_remote(const RemoteObject& object, const HttpError& error);

}  // namespace batchmill
