#include "formats/tables/other_fields.h"

#include <set>

#include "core/host.h"
#include "formats/tables/conventions.h"

namespace batchmill {
namespace {

// Unlike `walk_arrays` it opens nothing that is a field already, as it runs for every episode.
class OtherFields {
 public:
  explicit OtherFields(const Table& table) : rows_(table.rows) {
    for (const NamedColumn& column : table.columns) fields_.insert(column.name);
  }

  void add(const Node& node, const std::string& name, std::vector<std::string>& out,
           int depth = 0) {
    if (node.is_array()) return add_array(node, name, out);
    if (!node.is_group() || depth > kMostDepth || !entered_.insert(node.identity()).second) return;
    for (const std::string& child : node.names()) {
      check_interrupt();
      const std::string path = name.empty() ? child : fmt::format("{}/{}", name, child);
      if (fields_.contains(path)) continue;
      try {
        add(node[child], path, out, depth + 1);
      } catch (const FormatError&) {
        continue;  // It is not selected, so its damage stops nothing.
      }
    }
  }

 private:
  void add_array(const Node& node, const std::string& name, std::vector<std::string>& out) const {
    const ArrayPtr array = node.array();
    if (array->shape.empty() || array->shape[0] != rows_ || is_netcdf_dimension(node)) return;
    for (const std::vector<std::string>& members : member_paths(array->type)) {
      std::string field = member_name(name, members);
      if (fields_.contains(field) || !column_problem(*array, {members}).empty()) continue;
      out.push_back(std::move(field));
    }
  }

  int64_t rows_;
  std::set<std::string_view> fields_;
  std::set<std::string> entered_;
};

}  // namespace

std::vector<std::string> other_fields(const Node& base, const Table& table) {
  std::vector<std::string> names;
  OtherFields(table).add(base, "", names);
  return names;
}

}  // namespace batchmill
