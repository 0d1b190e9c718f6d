#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace batchmill {

/// The scheme of a URL, in lower case; empty for a path.
std::string scheme_of(std::string_view location);

/// Whether it is "s3" or "gs", whose URLs hold a bucket and a key with nothing escaped.
inline bool is_bucket_scheme(std::string_view scheme) { return scheme == "s3" || scheme == "gs"; }

/// The URL that a path was probably meant to be: one that has lost a slash, as in pathlib, or that
/// follows a space, a quote or fsspec's "cache::". Empty if there is none.
std::string mangled_url(const std::string& path);

/// What messages call a location. A URL loses its user, password and query, which may be secrets.
std::string public_name(const std::string& location);

/// Whether the public name says which file is meant: any query is known not to choose one.
bool public_name_is_whole(const std::string& location);

/// Escapes all but the unreserved characters of RFC 3986 and those in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = "");

/// An http or https URL. Its path and query stay escaped.
struct Url {
  std::string scheme;
  /// "user:password", unescaped; empty if there is none.
  std::string login;
  /// With the port, unless that is the scheme's own.
  std::string host;
  std::string path;
  std::string query;

  /// Unset if `text` is malformed or of another scheme.
  static std::optional<Url> parse(const std::string& text);

  std::string origin() const { return scheme + "://" + host; }
  /// Without the login.
  std::string target() const { return origin() + path + (query.empty() ? "" : "?") + query; }
};

/// The location of the file `name` in the folder at `folder`, which is a path or any URL. A login
/// and a query carry over.
std::string location_in(const std::string& folder, const std::string& name);

}  // namespace batchmill
