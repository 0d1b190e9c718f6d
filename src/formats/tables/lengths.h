#pragma once

#include <string>
#include <vector>

#include "formats/tables/episodes.h"

/// Fields of one base that differ in length.
namespace batchmill {

/// Throws the FormatError for them, with the options that would work.
[[noreturn]] void refuse_lengths(const Node& base, const std::vector<NamedColumn>& columns,
                                 const OpenOptions& options);

/// Cuts all to the shortest, and to the last of `episodes` if that is given. A column that loses
/// more than it keeps is doubted.
void cut_to_shortest(std::vector<NamedColumn>& columns, const Episodes* episodes);

}  // namespace batchmill
