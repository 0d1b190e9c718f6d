#pragma once

#include <string>

#include "io/folder.h"
#include "io/http.h"

namespace batchmill {

struct S3Path {
  std::string bucket;
  /// As it is stored, with nothing escaped.
  std::string key;

  /// Throws ValueError unless `url` is of the form "s3://bucket/key".
  static S3Path parse(const std::string& url);
};

/// These send nothing.
ObjectPtr s3_object(const S3Path& path);
FolderPtr s3_folder(S3Path path);

}  // namespace batchmill
