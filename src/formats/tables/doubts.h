#pragma once

#include <string>
#include <vector>

#include "dataset/table.h"

/// Warnings that are due once, however many files and episodes give cause for them. A column
/// carries its doubt until all are opened.
namespace batchmill {

enum class Doubt : std::uint8_t { RawValues, MostRowsCut, ExtraRows };

/// The same column, with a doubt about it as the field `name`.
ColumnPtr doubted(const ColumnPtr& column, Doubt doubt, std::string name);

/// Gives one warning for each kind of doubt that the columns have.
void warn_of_doubts(const std::vector<Table>& tables);

}  // namespace batchmill
