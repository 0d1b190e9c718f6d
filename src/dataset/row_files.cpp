#include "dataset/row_files.h"

#include "dataset/provenance.h"

namespace batchmill {

bool has_file_for_each_row(const ColumnPtr& column) {
  // Asking other columns for their bases may open their files.
  if (column->field().kind != Kind::Ragged || column->field().dtype != DType::UInt8) return false;
  bool all = true;
  visit_sources(column, [&](const ConcatPart& source, const Provenance& /*provenance*/) {
    const auto* own = dynamic_cast<const RowFileColumn*>(source.column.get());
    all &= own && own->has_file_for_each_row();
  });
  return all;
}

}  // namespace batchmill
