#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "cache/folder.h"
#include "cache/format.h"
#include "core/identity.h"

namespace batchmill::cache {

/// Some runs, parted by whether an entry has their rows. Both lists rise by row.
struct Parted {
  std::vector<Run> held;
  std::vector<Run> missing;
};

/// An entry's file, and a bit for each row that was seen in its index. It is safe to share.
class OpenEntry {
 public:
  OpenEntry(File file, int64_t rows)
      : file_(std::move(file)), seen_(ceil_div(rows, 64)), rows_(rows) {}

  const File& file() const { return file_; }

  /// It asks the index about rows not yet seen, as another process may have added them. A row that
  /// is held can still turn out to be damaged.
  Parted part(std::vector<Run> runs);

  /// Whether the system holds the records in memory, by a sample.
  bool seems_in_memory() const;

 private:
  bool was_seen(int64_t row) const;
  void look_at_page(int64_t page);

  File file_;
  std::vector<std::atomic<uint64_t>> seen_;
  int64_t rows_;
};

/// The rows of one Identity in a folder. No failure of the disk leaves it. It is safe to share.
class Entry {
 public:
  /// The identity must be known. `label` is for people, and must hold no secret.
  Entry(CacheFolderPtr folder, const Identity& identity, int64_t rows, std::string_view label);

  const Header& header() const { return header_; }

  /// False once a write has failed. An epoch is a scan, so a full cache keeps what it has.
  bool is_growing() const { return growing_; }

  /// Null while there is no sound file for this version of the sources.
  std::shared_ptr<OpenEntry> open();

  /// Stores a record for each item. The items' rows rise and do not repeat. It replaces a file of
  /// another version or with a damaged header, and makes a deleted one again. False if it failed.
  bool write(std::span<Item> items, std::span<const Bytes> records, WorkBuffer& work);

 private:
  File file_to_write(Ledger& ledger);
  File claim_places(std::span<Item> items, std::span<const Bytes> records, WorkBuffer& work);

  const CacheFolderPtr folder_;
  Header header_;
  std::string path_;
  std::atomic<bool> growing_ = true;
  Mutex mutex_;
  std::shared_ptr<OpenEntry> open_;
};

}  // namespace batchmill::cache
