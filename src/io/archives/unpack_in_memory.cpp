#include <libdeflate.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <new>
#include <optional>

#include "core/host.h"
#include "core/text.h"
#include "io/archives/archive_stream.h"
#include "io/archives/unpack.h"

namespace batchmill {
namespace {

// How far `has_member` looks, so that a large archive of something else is passed over quickly.
constexpr int64_t kMostSearchedBytes = 64 * kMiB;
constexpr int64_t kMostMembers = 10'000;

constexpr int64_t most_unpacked_bytes(int64_t packed_bytes) {
  return packed_bytes > 8 * kMiB ? 32 * packed_bytes : 256 * kMiB;
}

std::string limit_text(int64_t packed_bytes) {
  return fmt::format("{}, the limit for a packed file of {}",
                     bytes_text(most_unpacked_bytes(packed_bytes)), bytes_text(packed_bytes));
}

// Unset if `capacity` is too small. A GzipStream would need no such guess, but is slower.
std::optional<Array> gunzip_into(std::span<const std::byte> in, int64_t capacity) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> context(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!context) throw std::bad_alloc();
  Array out = Array::empty(DType::UInt8, {capacity});
  int64_t size = 0;
  // A gzip file is any number of streams, and may be padded with zeros.
  while (std::ranges::any_of(in, [](std::byte byte) { return byte != std::byte{0}; })) {
    check_interrupt();
    size_t used = 0;
    size_t written = 0;
    const auto status =
        libdeflate_gzip_decompress_ex(context.get(), in.data(), in.size(), out.data.get() + size,
                                      capacity - size, &used, &written);
    if (status == LIBDEFLATE_INSUFFICIENT_SPACE) return {};
    if (status != LIBDEFLATE_SUCCESS) {
      fail<Damage>("the gzip data is cut short, corrupt or fails its checksum");
    }
    in = in.subspan(used);
    size += static_cast<int64_t>(written);
  }
  out.shape = {size};
  return out;
}

Array gunzip(std::span<const std::byte> in) {
  const int64_t most = most_unpacked_bytes(std::ssize(in));
  // The trailer has the size of the last stream, modulo 2^32: a lower bound, if the file is whole.
  int64_t least = 0;
  for (size_t i = 1; i <= 4 && i <= in.size(); ++i) {
    least = least << 8 | std::to_integer<int64_t>(in[in.size() - i]);
  }
  if (least > most) {
    fail<Damage>("the gzip data is cut short, or expands to more than {}",
                 limit_text(std::ssize(in)));
  }
  // Pages that are not written cost nothing.
  for (int64_t capacity = std::max(least, 8 * std::ssize(in));; capacity *= 8) {
    if (auto plain = gunzip_into(in, std::min(capacity, most))) return *std::move(plain);
    if (capacity >= most) {
      fail<Damage>("the gzip data expands to more than {}", limit_text(std::ssize(in)));
    }
  }
}

}  // namespace

Array plain_bytes(const ByteSource& source) {
  Array stored = Array::empty(DType::UInt8, {source.size()});
  const auto size = static_cast<size_t>(source.size());
  if (size > 0) source.read(0, {stored.data.get(), size});
  source.check_unchanged();
  if (!is_gzip({reinterpret_cast<const char*>(stored.data.get()), size})) return stored;
  return gunzip(bytes_of(stored));
}

bool has_member(const ByteSource& archive, bool (*wanted)(std::string_view)) {
  try {
    ArchiveStream stream(archive, ArchiveStream::Accept::GzippedToo, kMostMembers);
    int64_t left = kMostSearchedBytes;
    while (const auto member = stream.next()) {
      if (wanted(member->path)) return true;
      if (member->size > left) break;
      left -= std::max<int64_t>(member->size, 0);
    }
    return false;
  } catch (const Damage&) {
    return false;
  }
}

FolderPtr unpack_in_memory(const ByteSource& archive, bool (*wanted)(std::string_view)) {
  const Array plain = plain_bytes(archive);
  const SourcePtr source = memory_source(plain.data, plain.size());
  ArchiveStream stream(*source, ArchiveStream::Accept::TarOrZip, kMostMembers);
  std::multimap<std::string, SourcePtr> members;
  int64_t left = most_unpacked_bytes(archive.size());
  while (const auto member = stream.next()) {
    const auto& [path, size] = *member;
    if (!wanted(path)) continue;
    if (size < 0 || size > left) {
      fail<Damage>("the archive expands to more than {}", limit_text(archive.size()));
    }
    left -= size;
    // Asking for one byte more takes the reader to the member's end, where a zip's checksum is.
    const Array bytes = Array::empty(DType::UInt8, {size + 1});
    if (stream.read({bytes.data.get(), static_cast<size_t>(size + 1)}) != size) {
      fail<Damage>("the archive is damaged: {} does not have the {} bytes that it declares",
                   printable(path), size);
    }
    members.emplace(std::filesystem::path(path).lexically_normal(),
                    memory_source(bytes.data, size, archive.name() + ": " + printable(path)));
  }
  return folder_of(archive.name(), std::move(members));
}

}  // namespace batchmill
