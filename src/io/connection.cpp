#include "io/connection.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "batchmill/hooks.h"
#include "core/host.h"
#include "core/sync.h"
#include "core/text.h"
#include "io/secrets.h"

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

constexpr size_t kMostIdle = 64;
constexpr size_t kMostRefusalBytes = 64 * kKiB;
constexpr size_t kMostHeaders = 1000;

// The multi handle owns the sockets. It also lets us wait in short steps, outside any callback.
struct Connection {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};
  // Held inside libcurl, so that a fork never copies a lock of OpenSSL's while it is taken.
  Mutex busy;
};

class Pool {
 public:
  static Pool& instance() {
    static auto* const pool = new Pool;
    return *pool;
  }

  std::unique_ptr<Connection> take() {
    const std::lock_guard lock(mutex_);
    if (process_ == 0) {
      // Our threads may still be in a transfer when the exit handlers run.
      OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
      if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) fail<Error>("cannot start libcurl");
    }
    // A child must not use its parent's connections, nor close them, which would end their TLS.
    if (const pid_t now = getpid(); std::exchange(process_, now) != now) {
      std::ranges::move(idle_, std::back_inserter(inherited_));
      idle_.clear();
    }
    if (idle_.empty()) {
      auto fresh = std::make_unique<Connection>();
      if (!fresh->multi || !fresh->easy) fail<Error>("cannot start libcurl");
      return fresh;
    }
    std::unique_ptr<Connection> kept = std::move(idle_.back());
    idle_.pop_back();
    return kept;
  }

  void put_back(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMostIdle) idle_.push_back(std::move(connection));
    connection.reset();
  }

 private:
  Mutex mutex_;
  pid_t process_ = 0;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::vector<std::unique_ptr<Connection>> inherited_;
};

Outlook outlook_of(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return Outlook::Unreachable;
    case CURLE_PARTIAL_FILE:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
      return Outlook::Transient;
    default:
      return Outlook::Final;
  }
}

// A libcurl that is bundled in a wheel looks where the system that built it keeps its certificates.
std::string system_certificates() {
  static const char* const own = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (!own || access(own, R_OK) == 0) return {};
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return {};
}

class Transfer {
 public:
  explicit Transfer(const Receiver& receiver)
      : receiver_(receiver), connection_(Pool::instance().take()) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  ~Transfer() {
    {
      const std::lock_guard lock(connection_->busy);
      curl_multi_remove_handle(connection_->multi.get(), easy());
      curl_easy_reset(easy());
    }
    curl_slist_free_all(headers_);
    Pool::instance().put_back(std::move(connection_));
  }

  void prepare(const Url& url, const std::vector<std::string>& headers,
               const HttpSettings& settings) {
    for (const std::string& header : headers)
      headers_ = curl_slist_append(headers_, header.c_str());
    timeout_seconds_ = settings.timeout_seconds;
    set(CURLOPT_URL, url.target().c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_HTTPHEADER, headers_);
    set(CURLOPT_USERAGENT, fmt::format("batchmill/{}", version()).c_str());
    if (!url.login.empty()) set(CURLOPT_USERPWD, url.login.c_str());
    if (!settings.certificates.empty()) set(CURLOPT_CAINFO, settings.certificates.c_str());
    // A connection carries one request at a time, so HTTP/2 would add only its flow control.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, long{128 * kKiB});
    set(CURLOPT_CONNECTTIMEOUT, long{settings.timeout_seconds});
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, long{settings.timeout_seconds});
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_HEADERFUNCTION, &callback<&Transfer::on_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &callback<&Transfer::on_body>);
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_SOCKOPTFUNCTION, +[](void*, curl_socket_t socket, curlsocktype) {
          fcntl(socket, F_SETFD, FD_CLOEXEC);
          return int{CURL_SOCKOPT_OK};
        });
  }

  std::optional<Redirect> run() {
    const CURLcode code = perform();
    if (thrown_) std::rethrow_exception(thrown_);
    if (response_.status < 300) {
      if (code != CURLE_OK) fail_transfer(code);
      begin();
      return std::nullopt;
    }
    if (const char* next = info<char*>(CURLINFO_REDIRECT_URL)) return Redirect{next, response_};
    fail_status();
  }

 private:
  CURL* easy() const { return connection_->easy.get(); }

  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = curl_easy_setopt(easy(), option, value);
    if (code != CURLE_OK) throw HttpError(curl_easy_strerror(code), Outlook::Final);
  }

  template <class Value>
  Value info(CURLINFO which) const {
    Value value{};
    curl_easy_getinfo(easy(), which, &value);
    return value;
  }

  template <bool (Transfer::*kHandler)(std::string_view)>
  static size_t callback(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      return (transfer.*kHandler)({bytes, count}) ? count : 0;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return 0;
    }
  }

  bool on_header(std::string_view line) {
    // What follows the headers are the trailers of a chunked body, which describe nothing we use.
    if (headers_ended_) return true;
    if (line.starts_with("HTTP/")) {
      response_ = {static_cast<int>(info<long>(CURLINFO_RESPONSE_CODE))};
    } else if (line == "\r\n" || line == "\n") {
      headers_ended_ = response_.status >= 200 && response_.status != 407;
      // RFC 9112, section 6.3: the chunks say how long the body is.
      if (response_.headers.contains("transfer-encoding"))
        response_.headers.erase("content-length");
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      const std::string name = lower_case(std::string(line.substr(0, colon)));
      const std::string value = trim_spaces(line.substr(colon + 1));
      std::string& all = response_.headers[name];
      all = name == "ratelimit" && !all.empty() ? fmt::format("{}, {}", all, value) : value;
    }
    return response_.headers.size() < kMostHeaders;
  }

  bool on_body(std::string_view bytes) {
    if (response_.status >= 300) {
      refusal_ += bytes;
      return refusal_.size() < kMostRefusalBytes;
    }
    begin();
    receiver_.take(bytes);
    return true;
  }

  void begin() {
    // libcurl takes a connection that closes among the headers for an empty answer.
    if (!headers_ended_) fail_transfer(CURLE_PARTIAL_FILE);
    if (!std::exchange(begun_, true)) receiver_.begin(response_);
  }

  CURLcode perform() {
    CURLM* multi = connection_->multi.get();
    CURLMcode status = curl_multi_add_handle(multi, easy());
    for (int running = 1; status == CURLM_OK;) {
      check_interrupt();
      {
        const std::lock_guard lock(connection_->busy);
        status = curl_multi_perform(multi, &running);
      }
      if (const CURLMsg* done = curl_multi_info_read(multi, &running)) return done->data.result;
      if (status == CURLM_OK) status = curl_multi_poll(multi, nullptr, 0, 50, nullptr);
    }
    throw HttpError(curl_multi_strerror(status), Outlook::Final);
  }

  [[noreturn]] void fail_transfer(CURLcode code) const {
    // libcurl's detailed text may quote a proxy's URL with its password, so it is rarely used.
    std::string reason = curl_easy_strerror(code);
    Outlook outlook = outlook_of(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION && detail_[0] != '\0') reason = detail_.data();
    if (code == CURLE_PARTIAL_FILE || code == CURLE_GOT_NOTHING) reason = "the connection was cut";
    if (code == CURLE_OPERATION_TIMEDOUT) {
      reason = fmt::format("it timed out after {} s of silence", timeout_seconds_);
      if (info<curl_off_t>(CURLINFO_PRETRANSFER_TIME_T) == 0) outlook = Outlook::Unreachable;
    }
    if (const long cause = info<long>(CURLINFO_OS_ERRNO); code == CURLE_COULDNT_CONNECT && cause) {
      reason = "cannot connect: " + std::generic_category().message(static_cast<int>(cause));
    }
    if (const long answer = info<long>(CURLINFO_HTTP_CONNECTCODE); answer >= 300) {
      reason = fmt::format("the proxy answered HTTP {}", answer);
      outlook = answer >= 500 ? Outlook::Unreachable : Outlook::Final;
    }
    throw HttpError(reason, outlook);
  }

  [[noreturn]] void fail_status() {
    const int status = response_.status;
    const bool transient = status == 408 || status == 429 || (status >= 500 && status != 501);
    HttpError error(fmt::format("the server answered HTTP {}", status),
                    transient ? Outlook::Transient : Outlook::Final, status);
    error.headers = std::move(response_.headers);
    error.body = std::move(refusal_);
    throw std::move(error);
  }

  const Receiver& receiver_;
  std::unique_ptr<Connection> connection_;
  curl_slist* headers_ = nullptr;
  int timeout_seconds_ = 0;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  Response response_;
  bool headers_ended_ = false;
  bool begun_ = false;
  std::string refusal_;
  std::exception_ptr thrown_;
};

}  // namespace

HttpSettings HttpSettings::from_environment() {
  const auto at_least = [](int least, const char* name, int fallback) {
    const int value = env_integer(name, fallback);
    if (value < least) fail<ValueError>("expected at least {} in {}, found {}", least, name, value);
    return value;
  };
  HttpSettings settings;
  settings.timeout_seconds = at_least(1, "BATCHMILL_HTTP_TIMEOUT", settings.timeout_seconds);
  settings.retries = at_least(0, "BATCHMILL_HTTP_RETRIES", settings.retries);
  settings.certificates = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (settings.certificates.empty()) settings.certificates = system_certificates();
  return settings;
}

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<int64_t> Response::number(const std::string& name) const {
  return parse_count(header(name));
}

std::optional<Redirect> send_request(const Url& url, const std::vector<std::string>& headers,
                                     const HttpSettings& settings, const Receiver& receiver) {
  Transfer transfer(receiver);
  transfer.prepare(url, headers, settings);
  return transfer.run();
}

std::optional<int64_t> parse_count(std::string_view text) {
  int64_t count = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, count);
  if (parsed.ec != std::errc{} || parsed.ptr != end || count < 0) return std::nullopt;
  return count;
}

}  // namespace batchmill
