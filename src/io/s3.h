#pragma once

#include <string>
#include <vector>

#include "io/http.h"

namespace batchmill {

struct S3Path {
  std::string bucket;
  /// As it is stored, with nothing escaped.
  std::string key;

  /// Throws ValueError unless `url` is of the form "s3://bucket/key".
  static S3Path parse(const std::string& url);
};

/// Sends nothing.
ObjectPtr s3_object(const S3Path& path);

struct ListedObject {
  std::string key;
  int64_t size = 0;
  ObjectPtr object;
};

/// The objects whose keys start with `prefix.key` and that `wanted` accepts. Unless `deep`, only
/// those with no further slash.
std::vector<ListedObject> list_objects(const S3Path& prefix, bool deep,
                                       const std::function<bool(const std::string&)>& wanted);

}  // namespace batchmill
