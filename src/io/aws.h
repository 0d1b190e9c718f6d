#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "io/url.h"

namespace batchmill {

/// How to reach S3, by the AWS_* variables and the profile files. Nothing else is asked for keys.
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

  /// Throws ValueError for a profile that does not exist, half a key pair or a bad endpoint.
  static AwsSettings from_environment();

  Url url_of(const std::string& bucket, const std::string& key) const;
};

/// The Signature Version 4 headers for a GET of `url`, whose path and query are already in the
/// canonical form. `headers`, by their names in lower case, are signed too but not returned.
std::vector<std::string> sign_request(const AwsSettings& settings, const Url& url, std::time_t now,
                                      std::map<std::string, std::string> headers = {});

}  // namespace batchmill
