#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/host.h"
#include "io/archives/unpack.h"
#include "io/home_folder.h"
#include "io/sha256.h"

namespace batchmill {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kComparedBytes = 4 * kMiB;

bool have_same_bytes(const ByteSource& one, const ByteSource& other) {
  std::string own;
  std::string others;
  for (int64_t at = 0; at < one.size(); at += kComparedBytes) {
    check_interrupt();
    own.resize(std::min(kComparedBytes, one.size() - at));
    others.resize(own.size());
    one.read(at, std::as_writable_bytes(std::span(own)));
    other.read(at, std::as_writable_bytes(std::span(others)));
    if (own != others) return false;
  }
  return true;
}

}  // namespace

bool is_copy_of(const ByteSource& unpacked, const ByteSource& other) {
  if (unpacked.size() != other.size()) return false;
  const std::string version = other.validator();
  if (version.empty()) return have_same_bytes(unpacked, other);
  const fs::path mark = home_folder() / "unpacked" / "compared" /
                        sha256(fmt::format("{} {} {} {}", unpacked.location(), unpacked.validator(),
                                           other.location(), version));
  std::error_code ignored;
  if (fs::exists(mark, ignored)) return true;
  if (!have_same_bytes(unpacked, other)) return false;
  // Where the mark cannot be written, the files are only compared again.
  fs::create_directories(mark.parent_path(), ignored);
  std::ofstream(mark).close();
  return true;
}

}  // namespace batchmill
