#include "formats/tables/conventions.h"

#include <algorithm>
#include <set>

#include "core/text.h"

namespace batchmill {
namespace {

// Any file may use the name for something else, and a field does not need its attributes.
std::string text_or_nothing(const Node& node, const std::string& attribute) try {
  return node.text_attribute(attribute).value_or("");
} catch (const FormatError&) {
  return "";
}

}  // namespace

bool is_netcdf_dimension(const Node& node) {
  return text_or_nothing(node, "NAME").starts_with("This is a netCDF dimension but not");
}

bool is_matlab_internal(std::string_view path) {
  return is_within(path, "#refs#") || is_within(path, "#subsystem#");
}

bool may_have_pandas_labels(const std::vector<NamedColumn>& columns) {
  return std::ranges::any_of(
      columns, [](const NamedColumn& named) { return named.name.ends_with("block0_items"); });
}

void refuse_pandas(const Node& base, const std::vector<NamedColumn>& columns) {
  std::set<std::string> groups{""};
  for (const auto& [name, column] : columns) {
    for (size_t slash = name.find('/'); slash != name.npos; slash = name.find('/', slash + 1)) {
      groups.insert(name.substr(0, slash));
    }
  }
  for (const std::string& path : groups) {
    const std::optional<Node> group = base.find(path);
    if (!group || text_or_nothing(*group, "pandas_type").empty()) continue;
    fail<FormatError>(
        "{}: it is a pandas HDFStore, which keeps a frame's columns in blocks by dtype and not as "
        "datasets. Read it with frame = pandas.read_hdf(path, \"/{}\"), and pass "
        "pyarrow.table(frame) to from_arrow",
        base.origin(), printable(group->path()));
  }
}

}  // namespace batchmill
