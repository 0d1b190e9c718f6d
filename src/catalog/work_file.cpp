#include "catalog/work_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "core/text.h"

namespace batchmill::catalog {
namespace {

[[noreturn]] void fail_writing(const std::string& path) {
  fail<Error>("{}: cannot write the file: {}", path, last_error());
}

int open_to_write(const std::string& path) {
  // In a shared folder, a link that someone else planted must not redirect our writes.
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) fail_writing(path);
  return descriptor;
}

}  // namespace

WorkFile::WorkFile(std::string path, bool resumable)
    : path_(std::move(path)),
      resumable_(resumable),
      descriptor_(open_to_write(path_)),
      size_(lseek(descriptor_.get(), 0, SEEK_END)) {}

WorkFile::~WorkFile() {
  if (size_ == 0 || !resumable_) unlink(path_.c_str());
}

void WorkFile::append(std::string_view bytes) {
  const int64_t count = write_at(descriptor_.get(), size_, std::as_bytes(std::span(bytes)));
  size_ += count;
  if (count < std::ssize(bytes)) fail_writing(path_);
}

void WorkFile::clear() {
  if (ftruncate(descriptor_.get(), 0) != 0) fail_writing(path_);
  size_ = 0;
}

void WorkFile::rename_to(const std::string& path) {
  if (fsync(descriptor_.get()) != 0 && errno != EINVAL) fail_writing(path_);
  if (std::rename(path_.c_str(), path.c_str()) != 0) fail_writing(path);
}

}  // namespace batchmill::catalog
