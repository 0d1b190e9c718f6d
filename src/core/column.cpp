#include "core/column.h"

#include <algorithm>
#include <numeric>

#include "core/dtype.h"
#include "core/host.h"
#include "core/random.h"
#include "core/text.h"

namespace batchmill {
namespace {

Buffer offsets_of(const Column& column, std::span<const Run> runs, Allocator& memory) {
  const int64_t slots = rows_in(runs);
  const Array array = memory.array(DType::Int64, {slots + 1});
  const auto offsets = array.values<int64_t>();
  offsets[0] = 0;
  for (const Run& run : runs) {
    std::iota(offsets.begin() + 1 + run.slot, offsets.begin() + 1 + run.slot + run.count, run.row);
  }
  std::vector<int64_t> rows;
  for (int64_t first = 0; first < slots; first += std::ssize(rows)) {
    const auto part = offsets.subspan(first + 1, std::min<int64_t>(slots - first, 65536));
    rows.assign(part.begin(), part.end());
    column.lengths(rows, part.data());
  }
  naming([&] { return column.origin(); },
         [&] { std::partial_sum(offsets.begin(), offsets.end(), offsets.begin(), sum); });
  return array.data;
}

}  // namespace

void Layout::absorb(const Layout& other) {
  straddles |= other.straddles;
  scratch_bytes = std::max(scratch_bytes, other.scratch_bytes);
  in_memory &= other.in_memory;
  remote |= other.remote;
  transposed |= other.transposed;
  named_integers |= other.named_integers;
  implausible |= other.implausible;
  foreign.other_features |= other.foreign.other_features;
  foreign.outside_view |= other.foreign.outside_view;
  inferred_names |= other.inferred_names;
  if (!other_features) other_features = other.other_features;
  if (other.view_key != 0) view_key = key_of(view_key, other.view_key);
  for (const std::string& note : other.notes) {
    if (std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  }
}

void Column::lengths(std::span<const int64_t> /*rows*/, int64_t* /*out*/) const {
  fail<TypeError>("{}: its rows have no lengths, as it is {}", origin(), type_text(field()));
}

Rows allocate_rows(const Column& column, std::span<const Run> runs, Allocator& memory) {
  Buffer offsets;
  if (column.field().kind != Kind::Dense) offsets = offsets_of(column, runs, memory);
  return Rows::allocate(column.field(), rows_in(runs), std::move(offsets), memory);
}

Rows request_rows(const Column& column, std::span<const Run> runs, ReadJob& job) {
  const Target target{allocate_rows(column, runs, job.memory())};
  if (!runs.empty()) column.read(runs, target, job);
  return target.rows;
}

void refuse_implausible(const std::string& origin, int64_t rows) {
  fail<FormatError>(
      "{}: it claims {} rows, which is over the limit of 1,024 for each byte of the file", origin,
      count_text(rows));
}

void require_plausible(const Column& column, int64_t rows) {
  if (is_implausible(rows, 0) && column.layout().implausible)
    refuse_implausible(column.origin(), rows);
}

bool has_flat_integers(const Column& column) {
  const Field& field = column.field();
  return field.kind == Kind::Dense && field.shape.empty() &&
         (is_integer(field.dtype) || column.rows() == 0);
}

void require_flat_integers(const Column& column) {
  if (has_flat_integers(column)) return;
  fail<FormatError>("{}: expected a flat array of integers, found {}", column.origin(),
                    type_text(column.field()));
}

Rows read_range(const Column& column, int64_t begin, int64_t end) {
  require_plausible(column, end - begin);
  ReadJob job(heap());
  const Run run{begin, end - begin, 0};
  Rows rows = request_rows(column, {&run, run.count > 0 ? 1U : 0U}, job);
  job.run(usable_threads());
  return rows;
}

std::vector<int64_t> read_integers(const Column& column) {
  const Field& field = column.field();
  if (field.kind != Kind::Dense || !field.shape.empty() ||
      (column.rows() > 0 && !is_integer(field.dtype) && field.dtype != DType::Bool)) {
    fail<FormatError>("{}: expected one integer a row, found {}", column.origin(),
                      type_text(field));
  }
  require_plausible(column, column.rows());
  std::vector<int64_t> values(column.rows());
  if (values.empty()) return values;
  const auto target = Target::borrowing(reinterpret_cast<std::byte*>(values.data()), DType::Int64);
  ReadJob job(heap());
  const Run all{0, column.rows(), 0};
  column.read({&all, 1}, target, job);
  job.run(usable_threads());
  return values;
}

std::vector<std::string> read_strings(const Column& column) {
  if (column.field().kind != Kind::String || !column.field().shape.empty()) {
    fail<FormatError>("{}: expected one string a row, found {}", column.origin(),
                      type_text(column.field()));
  }
  const Rows rows = read_range(column, 0, column.rows());
  std::vector<std::string> strings;
  strings.reserve(rows.count);
  for (int64_t slot = 0; slot < rows.count; ++slot) {
    strings.emplace_back(reinterpret_cast<const char*>(rows.at(slot)),
                         std::max<int64_t>(0, rows.sizes()[slot]));
  }
  return strings;
}

void normalize_rows(std::span<int64_t> rows, int64_t size) {
  for (int64_t& row : rows) {
    if (row < -size || row >= size) {
      fail<IndexError>("row {} is out of range for a dataset of {} rows", row, size);
    }
    if (row < 0) row += size;
  }
}

}  // namespace batchmill
