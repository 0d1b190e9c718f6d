#include "io/ranges.h"

#include <algorithm>

namespace batchmill {
namespace {

using Outlook = HttpError::Outlook;

// The headers of the answer for a range of one byte. Unset if it gives no such range.
std::optional<Response> probe(const RemoteObject& object, const std::string& range) {
  std::optional<Response> found;
  const auto begin = [&](const Response& response) {
    if (response.status != 206) throw HttpError("it gives no such range", Outlook::Final, 416);
    found = response;
  };
  int64_t taken = 0;
  const auto take = [&](std::string_view bytes) {
    taken += std::ssize(bytes);
    if (taken > 1) fail_no_ranges();
  };
  try {
    object.retrying([&] {
      taken = 0;
      object.get(range, {begin, take});
    });
  } catch (const HttpError& error) {
    if (error.status != 416 && !range.starts_with('-')) throw;
    return std::nullopt;
  }
  return found;
}

}  // namespace

void fail_no_ranges() {
  throw HttpError(
      "the server does not support range requests; download the file, and open the copy",
      Outlook::Final);
}

ContentRange range_of(const Response& response, int64_t begin, int64_t end) {
  const ContentRange range = ContentRange::of(response, begin);
  if (range.end <= std::min(end, range.size.value_or(INT64_MAX))) return range;
  throw HttpError("the server sent a range that does not fit the request", Outlook::Final);
}

// Where the server knows no ranges from the end, or takes "-1" for "0-1", it takes a bisection.
int64_t find_size(const RemoteObject& object) {
  const auto has_byte = [&](int64_t at) {
    const std::optional<Response> answer = probe(object, fmt::format("{0}-{0}", at));
    return answer && range_of(*answer, at, at + 1).end > at;
  };
  int64_t least = 1;
  if (const std::optional<Response> last = probe(object, "-1")) {
    const std::string text = last->header("content-range");
    const size_t begin = text.find('-') + 1;
    const int64_t at = parse_count(text.substr(begin, text.find('/') - begin)).value_or(0);
    if (at < INT64_MAX - 1 && has_byte(at) && !has_byte(at + 1)) return at + 1;
  }
  int64_t most = 64 * kKiB;
  for (; has_byte(most); most *= 16) {
    if (most > INT64_MAX / 16) throw HttpError("it has no end", Outlook::Final);
    least = most + 1;
  }
  while (least < most) {
    const int64_t middle = least + (most - least) / 2;
    if (has_byte(middle)) {
      least = middle + 1;
    } else {
      most = middle;
    }
  }
  return least;
}

}  // namespace batchmill
