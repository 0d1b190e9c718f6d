#include "formats/tables/hdf5_table.h"

#include <array>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "formats/tables/walk.h"
#include "hdf5/columns.h"

namespace batchmill {
namespace {

std::vector<std::string> all_paths(const hdf5::Node& root) {
  std::vector<std::string> paths;
  walk_arrays(
      root, [&](const hdf5::Node& node) { paths.push_back(node.path()); },
      [](const std::string&, const std::string&) {});
  return paths;
}

Table open_table(const Input& input, const OpenOptions& options) {
  const hdf5::Node& root = input.root.value();
  std::vector<NamedColumn> columns;
  std::set<std::string> seen;
  std::vector<std::string> left_out;
  const auto add = [&](const hdf5::Node& node) {
    if (seen.insert(node.path()).second) columns.push_back({node.path(), hdf5::column_of(node)});
  };
  const auto add_if_column = [&](const hdf5::Node& node) {
    if (node.array()->shape().empty()) return;
    const std::string problem = hdf5::type_problem(hdf5::leaf_of(node.array()->type(), {}).type);
    if (problem.empty()) return add(node);
    left_out.push_back(node.path() + ": " + problem);
  };
  for (const std::string& field : options.fields.value_or(std::vector<std::string>{""})) {
    const std::optional<hdf5::Node> node = root.find(field);
    if (!node)
      fail<KeyError>("{}: {}", root.origin(), unknown_name("field", field, all_paths(root)));
    if (node->is_array()) add(*node);
    if (!node->is_group()) continue;
    walk_arrays(*node, add_if_column,
                [&](const std::string&, const std::string& error) { left_out.push_back(error); });
  }
  if (!left_out.empty())
    warn(fmt::format("{}: left out {}", root.origin(), join(left_out, "; ", 5)));
  if (const std::string lengths = unequal_lengths(columns); !lengths.empty()) {
    fail<FormatError>("{}: the fields differ in length: {}. Select some, as in fields=[\"{}\"]",
                      root.origin(), lengths, columns[0].name);
  }
  return Table::of(std::move(columns));
}

}  // namespace

std::span<const Format> table_formats() {
  static constexpr std::array kFormats{
      Format{"HDF5", [](const Input& input) { return input.root.has_value(); }, open_table}};
  return kFormats;
}

}  // namespace batchmill
