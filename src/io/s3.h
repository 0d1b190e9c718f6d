#pragma once

#include <string>

#include "io/bucket.h"
#include "io/folder.h"

namespace batchmill {

/// An object or a prefix in any store that speaks S3.
struct S3Path {
  Bucket bucket;
  /// As it is stored, with nothing escaped.
  std::string key;

  /// Throws ValueError unless `url` is of the form "s3://bucket/key" or "gs://bucket/key".
  static S3Path parse(const std::string& url, const RemoteOptions& options);
};

/// These send nothing.
ObjectPtr s3_object(const S3Path& path);
FolderPtr s3_folder(S3Path path);

}  // namespace batchmill
