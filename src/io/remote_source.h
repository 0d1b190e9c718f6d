#pragma once

#include <optional>
#include <string>

#include "batchmill/byte_source.h"
#include "io/http.h"

namespace batchmill {

/// The object at an http, https, s3 or gs URL. Throws ValueError for any other. Sends nothing.
ObjectPtr remote_object(const std::string& url, const RemoteOptions& options = {});

/// Reads an object by range requests. Unless its `size` is given, the first one is sent now.
SourcePtr remote_source(ObjectPtr object, std::optional<int64_t> size = std::nullopt);

/// The same, where the first request is for the object's `first_bytes`, which the source keeps.
SourcePtr remote_source_holding(ObjectPtr object, int64_t first_bytes);

/// Those that `source` was opened with. Pass them on to open a file that it refers to.
RemoteOptions remote_options(const ByteSource& source);

/// The location of `source` with its credentials, if it has any. Never show it.
std::string private_location(const ByteSource& source);

}  // namespace batchmill
