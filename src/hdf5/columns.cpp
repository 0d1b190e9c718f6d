#include "hdf5/columns.h"

#include "hdf5/fixed_strings.h"
#include "hdf5/library_strings.h"

namespace batchmill::hdf5 {

std::string type_problem(const Type& leaf) {
  using Class = Type::Class;
  const bool possible = leaf.kind != Class::Unsupported && leaf.kind != Class::Compound &&
                        leaf.kind != Class::Sequence;
  return possible ? "" : fmt::format("its type ({}) has no column form", leaf.text);
}

ColumnPtr column_of(const Node& node, Selection selection) {
  auto array = node.array();
  Type type = leaf_of(array->type(), selection.members).type;
  if (const std::string problem = type_problem(type); !problem.empty()) {
    fail<FormatError>("{}: {}", node.origin(), problem);
  }
  if (array->shape().empty()) {
    fail<FormatError>("{}: it is a scalar, so it has no rows", node.origin());
  }
  if (type.kind == Type::Class::VariableString) {
    return library_strings(std::move(array), std::move(selection.members));
  }
  ColumnPtr column = dense_column(std::move(array), std::move(selection));
  if (type.kind == Type::Class::FixedString) return fixed_strings(column, std::move(type));
  return column;
}

}  // namespace batchmill::hdf5
