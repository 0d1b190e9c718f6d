#pragma once

#include <ctime>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/url.h"

namespace batchmill {

/// How to reach a store that speaks S3, by variables and files. No server is asked for keys.
struct AwsSettings {
  /// Empty for unsigned access.
  std::string key_id;
  std::string secret;
  std::string token;
  std::string region;
  /// Unset for AWS itself.
  std::optional<Url> endpoint;
  /// "path" or "virtual" if the profile says where the bucket's name goes.
  std::string addressing;
  std::string certificates;
  /// Of AWS's host names: "s3", "s3-fips", or either with ".dualstack".
  std::string service = "s3";
  /// Google's alone: a token that stands in for keys, and the project that pays if one has to.
  std::string bearer;
  std::string project;
  /// Tells a user who has no credentials what to do.
  std::string how_to_sign;

  /// Throws ValueError for a profile that does not exist, half a key pair or a bad endpoint.
  static AwsSettings from_environment();
  static AwsSettings for_google();

  /// Throws ValueError, which calls them `what`, for half a pair or a line break.
  void set_keys(std::string_view id, std::string_view key, std::string_view session,
                std::string_view what);
  bool has_credentials() const { return !key_id.empty() || !bearer.empty(); }

  /// Whether `url` is at one of the names under which AWS itself serves the bucket.
  bool is_own_host(const Url& url, const std::string& bucket) const;

  Url url_of(const std::string& bucket, const std::string& key) const;
};

/// The Signature Version 4 headers for a GET of `url`, whose path and query are already in the
/// canonical form. `headers`, by their names in lower case, are signed too but not returned.
std::vector<std::string> sign_request(const AwsSettings& settings, const Url& url, std::time_t now,
                                      std::map<std::string, std::string> headers = {});

}  // namespace batchmill
