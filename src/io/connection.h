#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base.h"
#include "io/url.h"

/// Single HTTP exchanges over libcurl, on connections that are kept for the next one.
namespace batchmill {

struct HttpSettings {
  /// For connecting, and for a transfer that stands still.
  int timeout_seconds = 30;
  int retries = 7;
  /// Empty for the system's certificates.
  std::string certificates;

  static HttpSettings from_environment();
};

/// Why a request failed. The message does not name the URL, and holds no secret.
class HttpError : public Error {
 public:
  enum class Outlook : std::uint8_t { Final, Transient, Unreachable };

  HttpError(const std::string& reason, Outlook outlook, int status = 0)
      : Error(reason), outlook(outlook), status(status) {}

  Outlook outlook;
  /// Zero unless the server refused the request; then the next two are from its answer.
  int status;
  std::map<std::string, std::string> headers;
  std::string body;
};

struct Response {
  int status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;

  /// Empty if it is absent.
  std::string header(const std::string& name) const;
  /// Unset if it is absent or not a number.
  std::optional<int64_t> number(const std::string& name) const;
};

struct Redirect {
  std::string location;
  Response response;
};

/// Takes a successful answer. Either part may throw to end the transfer.
struct Receiver {
  std::function<void(const Response&)> begin;
  std::function<void(std::string_view)> take;
};

/// Sends one GET. Returns where the server redirects to, if it does; else `receiver` has had the
/// whole answer. Throws HttpError.
std::optional<Redirect> send_request(const Url& url, const std::vector<std::string>& headers,
                                     const HttpSettings& settings, const Receiver& receiver);

/// A count of zero or more in decimal digits, and nothing else.
std::optional<int64_t> parse_count(std::string_view text);

}  // namespace batchmill
