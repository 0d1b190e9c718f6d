#pragma once

// This folder takes gzip, tar and zip files apart, within limits on how far they may expand.
//
// A *member* is one file in an archive. archive_stream.h reads members in order, and gzip_stream.h
// a gzip file's bytes. What a format reads whole is unpacked in memory (unpack_in_memory.cpp), and
// what it reads by ranges on a disk (unpack_on_disk.cpp). Either way the result is a Folder.
// zip_folder.h and tar_list.h read members where they lie, with nothing unpacked.

#include <functional>
#include <string_view>

#include "io/folder.h"

/// The calls throw Damage, as for a wrong checksum or too much expansion.
namespace batchmill {

/// `head` is the start of a file.
inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b\x08"); }
inline bool is_zip(std::string_view head) { return head.starts_with("PK\x03\x04"); }
inline bool is_tar(std::string_view head) {
  return head.size() > 262 && head.substr(257, 5) == "ustar" && !head.starts_with("\x89HDF");
}

/// The bytes of a file as uint8, expanded if it is gzip.
Array plain_bytes(const ByteSource& source);

inline std::span<const std::byte> bytes_of(const Array& bytes) {
  return std::as_bytes(bytes.values<std::uint8_t>());
}

/// Whether a file is a tar, gzipped tar or zip archive with such a path among its first.
bool has_member(const ByteSource& archive, bool (*wanted)(std::string_view));

/// The files of such an archive whose paths are `wanted`, named "archive: path".
FolderPtr unpack_in_memory(const ByteSource& archive, bool (*wanted)(std::string_view));

/// The files in a gzip file, or a zip or tar archive, whose first bytes are `wanted`, for formats
/// that need random access. They are unpacked under the home folder, once for all processes; the
/// copy is known by the packed file alone, so all callers must want the same files. It warns of
/// other members that are named as HDF5 files or as archives. A tar has no index, so it is taken
/// to hold none if there is none within `searched_bytes`.
FolderPtr unpack_on_disk(const ByteSource& packed, bool (*wanted)(const ByteSource&),
                         int64_t searched_bytes = INT64_MAX);

/// A gzip file, expanded there in the same way.
SourcePtr expand_on_disk(const ByteSource& packed);

/// Whether a file that was so unpacked has the very bytes of another. A yes is remembered.
bool is_copy_of(const ByteSource& unpacked, const ByteSource& other);

}  // namespace batchmill
