#pragma once

#include <vector>

#include "containers/node.h"
#include "dataset/table.h"

/// What other libraries keep in a container that looks like fields, and is not.
namespace batchmill {

/// Whether it is the empty dataset that netCDF-4 writes for a dimension with no variable.
bool is_netcdf_dimension(const Node& node);

/// Whether a path lies in one of the groups where MATLAB keeps the parts of cells and objects.
bool is_matlab_internal(std::string_view path);

/// Whether one of these is named like the column labels of a pandas frame.
bool may_have_pandas_labels(const std::vector<NamedColumn>& columns);

/// Throws FormatError if one of these columns of `base` is a part of a frame in a pandas HDFStore.
void refuse_pandas(const Node& base, const std::vector<NamedColumn>& columns);

}  // namespace batchmill
