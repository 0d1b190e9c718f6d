#include "engine/records.h"

#include <algorithm>

namespace batchmill {

RecordWriter::RecordWriter(const Collator& collator, std::span<const DecodedColumn> columns)
    : collator_(collator), columns_(columns) {
  for (const DecodedColumn& one : columns) packs_ |= one.rows.indices != nullptr;
}

int64_t RecordWriter::write_at(int64_t slot, std::byte* out) {
  int64_t bytes = 0;
  for (const auto& [column, rows] : columns_) {
    bytes += codec::write_record(collator_.columns()[column]->field(), rows, slot,
                                 collator_.unselected(column), packer_, out + bytes);
  }
  return bytes;
}

std::byte* RecordWriter::write(int64_t slot, const std::function<std::byte*(int64_t)>& allocate) {
  int64_t bytes = 0;
  for (const auto& [column, rows] : columns_) {
    bytes += codec::record_bound(collator_.columns()[column]->field(), rows, slot);
  }
  std::byte* const draft = packs_ ? draft_.take(bytes).data() : nullptr;
  if (draft) bytes = write_at(slot, draft);
  std::byte* const record = allocate(bytes);
  if (record && draft) std::copy_n(draft, bytes, record);
  if (record && !draft) write_at(slot, record);
  return record;
}

Rows unpack_column(const Field& field, std::span<const std::byte*> records,
                   const BatchContext& context) {
  Rows rows = codec::allocate_for_records(field, records, context.memory);
  context.share(rows.count, rows.at(rows.count) - rows.at(0), [&](const Ranges& ranges) {
    for (Range range = ranges(); range.begin < range.end; range = ranges()) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        // Records lie far apart, so the processor is told of the next while it works on this one.
        for (int byte = 0; i + 1 < range.end && byte < 256; byte += 64) {
          __builtin_prefetch(records[i + 1] + byte);
        }
        records[i] = codec::read_record(field, records[i], rows, i);
      }
    }
  });
  return rows;
}

int64_t unpacked_bytes(const Field& field, int64_t rows, int64_t elements) {
  if (field.kind != Kind::Sparse) return decoded_bytes(field, rows, elements);
  return decoded_bytes(field, rows, 0) + product(Shape{elements, item_size(field.dtype) + 4});
}

double mean_record_bytes(const Collator& collator, size_t index, double mean_bytes, int threads) {
  constexpr int64_t kStretches = 8;
  constexpr double kStretchBytes = 256 * kKiB;
  const Column& column = *collator.columns()[index];
  if (column.field().kind != Kind::Sparse || column.rows() == 0) return mean_bytes;
  const auto longest = static_cast<int64_t>(std::clamp(kStretchBytes / mean_bytes, 1.0, 32.0));
  std::vector<Run> runs;
  int64_t count = 0;
  for (int64_t i = 0; i < kStretches; ++i) {
    const int64_t begin = share(column.rows(), i, kStretches);
    const int64_t rows = share(column.rows(), i + 1, kStretches) - begin;
    const int64_t taken = std::min(rows, longest);
    if (taken > 0) runs.push_back({begin + (rows - taken) / 2, taken, count});
    count += taken;
  }
  try {
    ReadJob job(heap());
    const DecodedColumn sample{index, request_rows(column, runs, job)};
    job.run(threads);
    int64_t packed = 0;
    RecordWriter writer(collator, {&sample, 1});
    for (int64_t slot = 0; slot < count; ++slot) {
      writer.write(slot, [&](int64_t bytes) { return packed += bytes, nullptr; });
    }
    const int64_t plain = decoded_bytes(column.field(), count, sample.rows.offsets()[count]);
    return mean_bytes * static_cast<double>(packed) / static_cast<double>(plain);
  } catch (const FormatError&) {
    // The damage is reported with the batch that it belongs to.
    return mean_bytes;
  }
}

}  // namespace batchmill
