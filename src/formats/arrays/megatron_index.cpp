#include "formats/arrays/megatron_index.h"

#include <algorithm>
#include <bit>

#include "core/text.h"

namespace batchmill {
namespace {

static_assert(std::endian::native == std::endian::little);

// Nine bytes of signature, a u64 version, a u8 type, and u64 counts of sequences and documents.
// Then come an i32 length for each sequence, an i64 address for each, and an i64 for each document.
constexpr int64_t kHeaderBytes = 34;
constexpr int64_t kPieceSequences = 1 << 18;

template <class T>
std::vector<T> numbers_at(const ByteSource& file, int64_t address, int64_t count = 1) {
  std::vector<T> numbers(count);
  file.read(address, std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

DType dtype_of_code(int code) {
  switch (code) {
    case 1:
      return DType::UInt8;
    case 2:
      return DType::Int8;
    case 3:
      return DType::Int16;
    case 4:
      return DType::Int32;
    case 5:
      return DType::Int64;
    case 8:
      return DType::UInt16;
    default:
      // 6 and 7 are floats, whose sizes differ between releases of Megatron.
      fail<Damage>("expected the code of an integer type (1 to 5, or 8), found {}", code);
  }
}

}  // namespace

MegatronIndex MegatronIndex::of(const ByteSource& file) {
  const int64_t room = file.size() - kHeaderBytes;
  if (room < 0) fail<Damage>("the file is truncated: it ends in its header");
  if (const uint64_t version = numbers_at<uint64_t>(file, 9)[0]; version != 1) {
    fail<Damage>("expected version 1 of Megatron's index, found {}", version);
  }
  const DType dtype = dtype_of_code(numbers_at<std::uint8_t>(file, 17)[0]);
  const std::vector<uint64_t> counts = numbers_at<uint64_t>(file, 18, 2);
  if (std::cmp_greater(counts[0], room / 12) ||
      counts[1] > (static_cast<uint64_t>(room) - 12 * counts[0]) / 8) {
    fail<Damage>("the file is truncated: it claims {} sequences and {} documents, but has {} bytes",
                 counts[0], counts[1], count_text(file.size()));
  }
  const auto sequences = static_cast<int64_t>(counts[0]);
  if (sequences == 0) return {dtype, 0, 0};
  const int64_t length = numbers_at<std::int32_t>(file, kHeaderBytes + 4 * sequences - 4)[0];
  const int64_t address = numbers_at<int64_t>(file, kHeaderBytes + 12 * sequences - 8)[0];
  if (length < 0 || address < 0) {
    fail<Damage>("its last sequence has {} tokens at byte {}", length, address);
  }
  return {dtype, sequences, sum(address / item_size(dtype), length)};
}

std::vector<int64_t> MegatronIndex::offsets(const ByteSource& file) const {
  std::vector<int64_t> all{0};
  all.reserve(sequences + 1);
  for (int64_t first = 0; first < sequences; first += kPieceSequences) {
    const int64_t count = std::min(kPieceSequences, sequences - first);
    const auto lengths = numbers_at<std::int32_t>(file, kHeaderBytes + 4 * first, count);
    const auto starts = numbers_at<int64_t>(file, kHeaderBytes + 4 * sequences + 8 * first, count);
    for (int64_t i = 0; i < count; ++i) {
      if (lengths[i] < 0 || starts[i] != __int128_t{all.back()} * item_size(dtype)) {
        fail<Damage>(
            "sequence {} has {} tokens at byte {}, but the {} tokens before it end elsewhere",
            first + i, lengths[i], starts[i], all.back());
      }
      all.push_back(sum(all.back(), lengths[i]));
    }
  }
  return all;
}

}  // namespace batchmill
