#include "dataset/claims.h"

namespace batchmill {
namespace {

constexpr int64_t kMostAtOnce = int64_t{1} << 28;
constexpr int64_t kMostInPass = int64_t{1} << 32;

void require_backing(const Column& column) {
  require_plausible(column, column.rows());
  if (column.field().kind == Kind::Dense) return;
  // A layout tells of the values. Offsets are judged as they are read, which any length needs.
  const int64_t row = 0;
  int64_t length = 0;
  column.lengths({&row, 1}, &length);
}

}  // namespace

void require_plausible_at_once(const Table& table, int64_t rows) {
  if (rows <= kMostAtOnce) return;
  for (const auto& [name, column] : table.columns) require_backing(*column);
}

void require_plausible_pass(const Column& column) {
  if (column.rows() > kMostInPass) require_backing(column);
}

}  // namespace batchmill
