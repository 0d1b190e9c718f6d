#include "formats/cells/market_reader.h"
#include "fuzz_source.h"

namespace batchmill::fuzz {

// The input is the number of entries after which the reader is copied, and then the file.
bool try_input(Input input) try {
  const int64_t copied_at = take(input, 1);
  const InputSource file(input);
  cells::MarketReader reader(file);
  const cells::MarketHeader header = reader.header();
  std::optional<cells::MarketReader> copy;
  while (const auto entry = reader.next()) {
    require(entry->row >= 0 && entry->row < header.height);
    require(entry->column >= 0 && entry->column < header.width);
    if (copy) {
      const auto again = copy->next();
      require(again && again->row == entry->row && again->column == entry->column);
    }
    if (reader.entries_read() == copied_at) copy.emplace(reader);
  }
  require(reader.entries_read() == header.entries);
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
