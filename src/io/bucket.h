#pragma once

#include <memory>
#include <string>

#include "io/http.h"
#include "io/remote_options.h"

namespace pugi {
class xml_document;
}

/// Requests to a bucket of S3, or of Google Cloud Storage, which has the same interface.
namespace batchmill {

struct Bucket {
  /// "s3" or "gs".
  std::string scheme;
  std::string name;
  RemoteOptions options;

  std::string url_of(const std::string& key) const { return scheme + "://" + name + "/" + key; }
};

/// The settings that the objects of one bucket share, corrected as the server objects to them.
class BucketAccess;

/// Throws ValueError if the environment's settings are unusable. Sends nothing.
std::shared_ptr<BucketAccess> bucket_access(Bucket bucket);

/// With a `query`, it is a request about the bucket, and the key only serves to name it. The query
/// is escaped, and its parameters are in the order of their names, as the signature needs.
ObjectPtr bucket_object(std::shared_ptr<BucketAccess> access, std::string key,
                        std::string query = {});

/// Whether `text` is XML. Keys may be all spaces or hold a carriage return, so neither is tidied.
bool parse_bucket_xml(pugi::xml_document& document, std::string_view text);

/// Whether `text` could be the name of a bucket, a region or an error.
bool is_plain_name(std::string_view text);

}  // namespace batchmill
