#include "formats/cells/elements.h"

#include <algorithm>

#include "core/host.h"
#include "core/labels.h"
#include "core/text.h"
#include "dataset/adapted_columns.h"
#include "dataset/transposed_column.h"
#include "formats/cells/missing_chunks.h"

namespace batchmill::cells {
namespace {

// Where anndata 0.7 keeps a data frame's categories.
constexpr std::string_view kCategories = "__categories";

bool is_ordered(const Node& node) {
  const Shape flag = node.integers_attribute("ordered").value_or(Shape{});
  return !flag.empty() && flag[0] == 1;
}

// SeuratDisk names no format, and writes only CSR.
std::string sparse_format(const Node& group) {
  auto format = group.text_attribute("encoding-type");
  if (!format) format = group.text_attribute("h5sparse_format");
  return format.value_or("csr");
}

// Where a chunk's head can be decoded alone, a block that starts just behind an edge of both arrays
// costs little more than its own chunks. Their sizes may differ, as a writer halves them for wider
// items and rounds up. Returns the elements between such edges, or 0 if there are none.
int64_t block_unit(const StoredArray& data, const StoredArray& indices) {
  if (!data.decodes_heads || !indices.decodes_heads) return 0;
  const auto [small, large] = std::minmax(data.chunk[0], indices.chunk[0]);
  const int64_t multiple = (large + small / 2) / small * small;
  const int64_t drift = std::abs(multiple - large) * (data.shape[0] / large);
  return drift > small / 16 ? 0 : std::max(multiple, large);
}

// The stored values stay within reach, for integers that a float cannot hold.
Opened nullable(const Node& group) {
  const ColumnPtr values = column_of(group["values"]);
  const ColumnPtr mask = column_of(group["mask"]);
  return {nullable_column(values, mask),
          {field_entry("values", [values] { return ColumnPtr(values); }),
           field_entry("mask", [mask] { return ColumnPtr(mask); })}};
}

Entry member_entry(const Node& array, const std::string& name) {
  return field_entry(name, [=] { return supported_column(array, {.members = {name}}); });
}

Entry link_entry(const Node& group, const std::string& name) {
  return {name, [=] {
            const auto categories = categories_beside(group, name);
            if (!categories) return open_element(group[name]);
            return Opened{
                with_categories(column_of(group[name]), *categories, is_ordered(*categories))};
          }};
}

}  // namespace

std::vector<std::string> members_of(const Node& node) {
  std::vector<std::string> names;
  if (!node.is_array()) return names;
  const auto array = node.array();
  if (array->type.kind != Type::Class::Compound) return names;
  for (const Type& member : array->type.parts) names.push_back(member.name);
  return names;
}

ColumnPtr with_categories(ColumnPtr codes, const Node& categories, bool ordered) {
  const bool masked = categories.is_group() && categories.find("mask");
  const ColumnPtr stored = supported_column(masked ? categories["values"] : categories);
  if (!holds_labels(stored->field())) {
    fail<Unsupported>("{}: expected a list of categories, found {}", stored->origin(),
                      type_text(stored->field()));
  }
  std::vector<std::optional<Label>> read = read_labels(*stored);
  std::vector<Label> labels;
  labels.reserve(read.size());
  for (auto& label : read) {
    if (!label) fail<Unsupported>("{}: category {} is NaN", stored->origin(), labels.size());
    labels.push_back(*std::move(label));
  }
  return categorical_column(std::move(codes), std::move(labels), ordered);
}

std::optional<Node> categories_beside(const Node& frame, const std::string& name) {
  // The column's reference to its categories is not followed, since some writers omit it.
  return frame.find(fmt::format("{}/{}", kCategories, name));
}

EarlyCategories early_categories(const Node& root, const std::string& name) {
  const auto has_it = [&](const std::optional<Node>& frame) {
    return frame && std::ranges::count(members_of(*frame), name) > 0;
  };
  const auto node = root.find(fmt::format("uns/{}_categories", name));
  return {node, node && has_it(root.find("obs")) && has_it(root.find("var"))};
}

SparseAxes sparse_axes(const Node& group) {
  // 10x Genomics stores genes by cells as CSC, which is cells by genes as CSR.
  const bool is_tenx = group.find("barcodes") && group.find("shape");
  const bool is_csc = is_tenx || sparse_format(group).starts_with("csc");
  const ColumnPtr sizes = is_tenx ? column_of(group["shape"]) : nullptr;
  if (sizes && sizes->rows() != 2) {
    fail<FormatError>("{}: expected two sizes, found {}", sizes->origin(), sizes->rows());
  }
  auto shape = sizes ? read_integers(*sizes) : group.integers_attribute("shape");
  if (!shape) shape = group.integers_attribute("h5sparse_shape");
  if (!shape) return {.by_column = is_csc};
  if (shape->size() != 2 || std::ranges::min(*shape) < 0) {
    fail<FormatError>("{}: expected two sizes as its shape, found {}", group.origin(),
                      shape_text(*shape));
  }
  return {(*shape)[is_csc ? 1 : 0], (*shape)[is_csc ? 0 : 1], is_csc && !is_tenx};
}

ColumnPtr indptr_of(const Node& group, const SparseAxes& axes) {
  ColumnPtr indptr = column_of(group["indptr"]);
  if (indptr->rows() > 0 && (!axes.outer || indptr->rows() - 1 == axes.outer)) return indptr;
  fail<FormatError>("{}: expected one offset more than the {} {}, found {}", indptr->origin(),
                    axes.outer.value_or(0), axes.by_column ? "columns" : "rows", indptr->rows());
}

ColumnPtr sparse_matrix(const Node& group) {
  const SparseAxes axes = sparse_axes(group);
  if (!axes.outer)
    fail<FormatError>("{}: expected two sizes as its shape, found none", group.origin());
  const ColumnPtr data = column_of(group["data"]);
  const ColumnPtr indices = column_of(group["indices"]);
  const OffsetsPtr offsets = Offsets::from_column(indptr_of(group, axes), data->rows());
  for (const std::string& doubt : doubts_about_missing_chunks(group, axes)) warn(doubt);
  if (!axes.by_column) {
    return sparse_column(group.origin(), data, indices, offsets, axes.inner,
                         block_unit(*group["data"].array(), *group["indices"].array()));
  }
  // Nothing else in a CSC matrix vouches for its rows.
  if (is_implausible(axes.inner, group["data"].array()->container_bytes(axes.inner / kKiB))) {
    refuse_implausible(group.origin(), axes.inner);
  }
  return transposed_column(group.origin(), data, indices, offsets, axes.inner);
}

Opened open_element(const Node& node) {
  Entries parts;
  if (!node.is_group()) {
    for (const std::string& name : members_of(node)) parts.push_back(member_entry(node, name));
    return {parts.empty() ? supported_column(node) : nullptr, std::move(parts)};
  }
  if (is_frame(node)) return {nullptr, frame_entries(node)};
  const std::string encoding = node.text_attribute("encoding-type").value_or("");
  if (encoding != "dict") {
    if (encoding.ends_with("_matrix") || node.find("indptr")) {
      const std::string format = sparse_format(node);
      if (format == "csr_matrix" || format == "csr" || format == "csc_matrix" || format == "csc")
        return {sparse_matrix(node)};
      fail<Unsupported>("{}: expected a CSR or CSC matrix, found '{}'", node.origin(), format);
    }
    if (encoding == "categorical" || (node.find("codes") && node.find("categories"))) {
      return {with_categories(column_of(node["codes"]), node["categories"], is_ordered(node))};
    }
    if (encoding.starts_with("nullable-") || (node.find("mask") && node.find("values"))) {
      return nullable(node);
    }
    if (!encoding.empty()) {
      fail<Unsupported>("{}: the encoding '{}' is not supported", node.origin(), encoding);
    }
  }
  for (const std::string& name : node.names()) parts.push_back(link_entry(node, name));
  return {nullptr, std::move(parts)};
}

std::vector<std::string> matrix_keys(const Node& group, int depth) {
  if (depth > kMostDepth) fail<FormatError>("{}: its groups nest too deeply", group.origin());
  const bool is_matrix = depth > 0 && group.find("indptr");
  std::vector<std::string> keys;
  for (const std::string& name : group.names()) {
    if (is_matrix && (name == "data" || name == "indices" || name == "indptr")) continue;
    std::optional<Node> inner;
    try {
      inner = group[name];
      if (!inner->is_group()) inner.reset();
    } catch (const FormatError&) {
      inner.reset();  // A broken link is reported if it is selected.
    }
    const bool is_sparse = inner && inner->find("indptr");
    const bool is_path =
        inner && !is_sparse && inner->text_attribute("encoding-type").value_or("dict") == "dict";
    if (!is_path) keys.push_back(name);
    if (!is_path && !is_sparse) continue;
    for (const std::string& key : matrix_keys(*inner, depth + 1)) {
      keys.push_back(fmt::format("{}/{}", name, key));
    }
    if (std::ssize(keys) > kMostFields) fail<FormatError>("{}: too many layers", group.origin());
  }
  return keys;
}

ColumnPtr element_column(const Node& node) {
  ColumnPtr column = open_element(node).column;
  if (!column) fail<FormatError>("{}: expected an array or a sparse matrix", node.origin());
  return column;
}

bool is_frame(const Node& node) {
  if (!node.is_group()) return !members_of(node).empty();
  return node.text_attribute("_index") || node.text_attribute("encoding-type") == "dataframe";
}

std::string index_name(const Node& frame) {
  if (frame.is_group()) return frame.text_attribute("_index").value_or("_index");
  const std::vector<std::string> members = members_of(frame);
  if (members.empty()) fail<FormatError>("{}: expected a data frame", frame.origin());
  return members[0];
}

Entries frame_entries(const Node& frame) {
  const std::string index = index_name(frame);
  auto names = frame.is_group() ? frame.texts_attribute("column-order") : std::nullopt;
  if (!names) {
    names = frame.is_group() ? frame.names() : members_of(frame);
    std::erase(*names, index);
    std::erase(*names, kCategories);
  }
  const auto entry_of = frame.is_group() ? link_entry : member_entry;
  Entries entries;
  for (const std::string& name : *names) entries.push_back(entry_of(frame, name));
  if (std::ranges::find(*names, index) == names->end()) {
    entries.emplace_back(entry_of(frame, index)).listed = false;
  }
  return entries;
}

}  // namespace batchmill::cells
