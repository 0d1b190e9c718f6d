#pragma once

#include "io/http.h"

/// What range requests tell of an object. All of these throw HttpError.
namespace batchmill {

[[noreturn]] void fail_no_ranges();

/// What a 206 answer holds, which has to start at `begin` and stop by `end`.
ContentRange range_of(const Response& response, int64_t begin, int64_t end);

/// The size of an object that is not empty, on a server that writes "*" for it.
int64_t find_size(const RemoteObject& object);

}  // namespace batchmill
