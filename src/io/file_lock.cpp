#include "io/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "core/base.h"
#include "core/text.h"
#include "io/pause.h"

namespace batchmill {

FileLock::FileLock(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (!descriptor_.is_open()) fail<Error>("{}: cannot write the file: {}", path, last_error());
  while (flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return;
    pause_for(50);
  }
  held_ = true;
}

FileLock::~FileLock() {
  // Closing alone would leave it locked if a child has been forked meanwhile.
  flock(descriptor_.get(), LOCK_UN);
}

}  // namespace batchmill
