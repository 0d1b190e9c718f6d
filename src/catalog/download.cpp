#include "catalog/download.h"

#include <algorithm>

#include "core/host.h"
#include "core/progress.h"
#include "io/remote_source.h"
#include "io/sources.h"

namespace batchmill::catalog {
namespace {

using Outlook = HttpError::Outlook;

class Download {
 public:
  Download(const Resource& resource, WorkFile& part, bool show_progress)
      : resource_(resource), part_(part), show_progress_(show_progress) {}

  void from_server(const RemoteObject& object) {
    const Receiver receiver{[this](const Response& response) { begin(response); },
                            [this](std::string_view bytes) { take(bytes); }};
    const auto attempt = [&] {
      object.get(part_.size() > 0 ? fmt::format("{}-", part_.size()) : "", receiver);
      if (part_.size() < total_.value_or(0)) {
        throw HttpError(fmt::format("it stopped after {} of {} bytes", part_.size(), *total_),
                        Outlook::Transient);
      }
    };
    try {
      object.retrying(attempt, [&] { return part_.size(); });
    } catch (const HttpError& error) {
      // There is nothing past what we have, and the hash will tell whether that is the whole file.
      if (error.status != 416 || part_.size() == 0) throw;
    }
  }

  void from_disk(const ByteSource& file) {
    part_.clear();
    start(file.size());
    std::string buffer;
    while (part_.size() < file.size()) {
      check_interrupt();
      buffer.resize(std::min(kMiB, file.size() - part_.size()));
      file.read(part_.size(), std::as_writable_bytes(std::span(buffer)));
      take(buffer);
    }
  }

 private:
  void begin(const Response& response) {
    if (response.status == 206) return start(ContentRange::of(response, part_.size()).size);
    // A server that ignores ranges starts from the top. What we have is given up only for a file
    // of the right size, and not for an error page.
    start(response.number("content-length"));
    part_.clear();
  }

  void start(std::optional<int64_t> total) {
    if (total && resource_.size && total != resource_.size) {
      throw HttpError(fmt::format("its file has {} bytes, not {}", *total, *resource_.size),
                      Outlook::Final);
    }
    total_ = total ? total : resource_.size;
    if (show_progress_ && !progress_) progress_.emplace(resource_.name, total_, "bytes");
  }

  void take(std::string_view bytes) {
    if (total_ && std::ssize(bytes) > *total_ - part_.size()) {
      part_.clear();
      throw HttpError(fmt::format("it sent more than the file's {} bytes", *total_),
                      Outlook::Final);
    }
    part_.append(bytes);
    if (progress_) progress_->update(part_.size(), std::ssize(bytes));
  }

  const Resource& resource_;
  WorkFile& part_;
  bool show_progress_;
  std::optional<int64_t> total_;
  std::optional<Progress> progress_;
};

}  // namespace

std::string download(const std::string& location, const Resource& resource, WorkFile& part,
                     bool show_progress) {
  if (part.size() > 0 && part.size() >= resource.size.value_or(INT64_MAX)) return {};
  ObjectPtr object;
  SourcePtr file;
  try {
    if (scheme_of(location).empty()) {
      file = open_source(location);
    } else {
      object = remote_object(location);
    }
  } catch (const Error& error) {
    const std::string reason = error.what();
    const std::string name = public_name(location) + ": ";
    return reason.substr(reason.starts_with(name) ? name.size() : 0);
  }
  try {
    Download transfer(resource, part, show_progress);
    file ? transfer.from_disk(*file) : transfer.from_server(*object);
    return {};
  } catch (const HttpError& error) {
    return error.what();
  }
}

}  // namespace batchmill::catalog
