#include "cache/facts.h"

#include <limits>

#include "cache/entry.h"

// A fact is an entry of one row.
namespace batchmill::cache {

std::optional<std::vector<std::byte>> load_fact(const CacheFolderPtr& folder,
                                                const Identity& identity) {
  if (!identity.known()) return std::nullopt;
  Entry entry(folder, identity, 1, "");
  const std::shared_ptr<OpenEntry> open = entry.open();
  if (!open) return std::nullopt;
  Place place;
  open->file().read(place_offset(0), std::as_writable_bytes(std::span(&place, 1)));
  if (place.offset < place_offset(1) || place.offset > open->file().size() - place.size) {
    return std::nullopt;
  }
  std::vector<std::byte> bytes(place.size);
  open->file().read(place.offset, bytes);
  if (place != place_of(entry.header(), 0, place.offset, bytes.size(), checksum(bytes))) {
    return std::nullopt;
  }
  return bytes;
}

void store_fact(const CacheFolderPtr& folder, const Identity& identity, std::string_view label,
                Bytes bytes) {
  if (!identity.known() || folder->failures() > 0) return;
  if (bytes.size() > std::numeric_limits<std::uint32_t>::max()) return;
  Item item;
  WorkBuffer work;
  Entry(folder, identity, 1, label).write({&item, 1}, {&bytes, 1}, work);
}

}  // namespace batchmill::cache
