#pragma once

#include <optional>
#include <string>

#include "batchmill/byte_source.h"
#include "io/http.h"

namespace batchmill {

/// The object at an http, https or s3 URL. Throws ValueError for any other. Sends nothing.
ObjectPtr remote_object(const std::string& url);

/// Reads an object by range requests. Unless its `size` is given, the first one is sent now.
SourcePtr remote_source(ObjectPtr object, std::optional<int64_t> size = std::nullopt);

/// The location of `source` with its credentials, if it has any. Never show it.
std::string private_location(const ByteSource& source);

}  // namespace batchmill
