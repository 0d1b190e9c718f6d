#include "io/descriptor.h"

#include <unistd.h>

#include <cerrno>

namespace batchmill {

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

int64_t read_at(int descriptor, int64_t offset, std::span<std::byte> out) {
  int64_t done = 0;
  while (done < std::ssize(out)) {
    const ssize_t count = pread(descriptor, out.data() + done, out.size() - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) errno = 0;
    if (count <= 0) break;
    done += count;
  }
  return done;
}

int64_t write_at(int descriptor, int64_t offset, std::span<const std::byte> bytes) {
  int64_t done = 0;
  while (done < std::ssize(bytes)) {
    const ssize_t count =
        pwrite(descriptor, bytes.data() + done, bytes.size() - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) errno = EIO;
    if (count <= 0) break;
    done += count;
  }
  return done;
}

}  // namespace batchmill
