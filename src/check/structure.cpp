#include "check/structure.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/text.h"
#include "formats/cells/missing_chunks.h"

namespace batchmill::checking {
namespace {

bool has_array(const Node& group, std::string_view name) {
  const std::optional<Node> node = group.find(name);
  return node && node->is_array();
}

Bounds code_bounds(std::string field, const Node& categories,
                   std::vector<std::string> members = {}) {
  const Node labels = categories.is_group() ? categories["values"] : categories;
  const Shape shape = labels.array()->shape;
  // Some writers store a single category as a scalar.
  return {std::move(members),           std::move(field), -1,
          shape.empty() ? 1 : shape[0], "code",           "categories"};
}

// Null if a chunk is damaged, which the scan of that array reports with its rows.
std::shared_ptr<const std::vector<int64_t>> read_offsets(const Column& indptr) {
  try {
    return std::make_shared<const std::vector<int64_t>>(read_integers(indptr));
  } catch (const FormatError&) {
    if (!has_flat_integers(indptr) || indptr.layout().implausible) throw;
    return nullptr;
  }
}

// Reports each row whose offsets are wrong, and returns whether there is none.
bool check_offsets(const std::vector<int64_t>& offsets, int64_t values, const Role& role,
                   Findings& findings) {
  bool sound = true;
  const auto report = [&](int64_t at, const std::string& fault) {
    sound = false;
    if (!role.by_column) return findings.problem(role.field, "indptr " + fault, RowSpan{at, at});
    findings.problem(role.field, fmt::format("indptr {}, in column {}", fault, at));
  };
  if (offsets[0] < 0) report(0, fmt::format("starts at {}", offsets[0]));
  for (int64_t at = 0; at + 1 < std::ssize(offsets); ++at) {
    const int64_t begin = offsets[at];
    const int64_t end = offsets[at + 1];
    if (end < begin) {
      report(at,
             fmt::format("decreases from {} to {}{}", begin, end,
                         begin > kGiB && end < kGiB ? ", as when 32-bit offsets overflow" : ""));
    } else if (end > values) {
      report(at, fmt::format("points past the {} values that are stored", values));
    }
  }
  if (const int64_t unused = sound ? values - (offsets.back() - offsets[0]) : 0; unused > 0) {
    findings.note(role.field, fmt::format("indptr leaves out {} of the {} values that are stored",
                                          count_text(unused), count_text(values)));
  }
  return sound;
}

}  // namespace

std::optional<int64_t> Role::owner_of(int64_t position) const {
  if (!is_sparse_part) return position;
  if (!offsets || position < offsets->front() || position >= offsets->back()) return std::nullopt;
  return std::ranges::upper_bound(*offsets, position) - offsets->begin() - 1;
}

std::optional<RowSpan> Role::rows_of(int64_t begin, int64_t end) const {
  if (offsets) {
    begin = std::max(begin, offsets->front());
    end = std::min(end, offsets->back());
  }
  if (by_column || begin >= end || !owner_of(begin)) return std::nullopt;
  return RowSpan{*owner_of(begin), *owner_of(end - 1)};
}

Role Structure::sparse_role(const Node& group) {
  Role role{.field = group.path(), .is_sparse_part = true};
  try {
    const cells::SparseAxes axes = cells::sparse_axes(group);
    role.by_column = axes.by_column;
    role.bounds = {{{}, role.field, 0, axes.inner, "index", axes.by_column ? "rows" : "columns"}};
    const int64_t values = column_of(group["data"])->rows();
    const ColumnPtr indices = column_of(group["indices"]);
    if (indices->rows() != values) {
      findings_.problem(role.field,
                        fmt::format("it has {} values but {} indices", values, indices->rows()));
    }
    const ColumnPtr indptr = cells::indptr_of(group, axes);
    if (indptr->rows() > INT32_MAX) {
      findings_.note(role.field, "indptr is too long to be validated");
      return role;
    }
    for (const std::string& doubt : cells::doubts_about_missing_chunks(group, axes)) {
      findings_.problem(role.field, doubt);
    }
    auto offsets = read_offsets(*indptr);
    if (offsets && check_offsets(*offsets, values, role, findings_))
      role.offsets = std::move(offsets);
  } catch (const Error& error) {
    findings_.problem(role.field, error.what());
  }
  return role;
}

// Before anndata 0.7, a data frame is a compound array, and its categories lie in `uns`.
void Structure::add_early_categories(const Node& frame, Role& role) const {
  const auto array = frame.array();
  for (const Type& member : array->type.parts) {
    const auto [categories, shared] = cells::early_categories(root_, member.name);
    if (!categories || shared) continue;
    if (member.kind != Type::Class::Number || !is_integer(member.dtype)) continue;
    role.bounds.push_back(code_bounds(role.field + "/" + member.name, *categories, {member.name}));
  }
}

Role Structure::role_of(const Node& array) {
  const std::string& path = array.path();
  const size_t slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  const Node group = slash == std::string::npos ? root_ : root_[path.substr(0, slash)];
  Role role{.field = path};
  if (name == "data" || name == "indices" || name == "indptr") {
    if (!has_array(group, "data") || !has_array(group, "indices") || !has_array(group, "indptr")) {
      return role;
    }
    if (!last_sparse_ || last_sparse_->field != group.path()) last_sparse_ = sparse_role(group);
    if (name == "indptr") return {.field = group.path(), .by_column = last_sparse_->by_column};
    role = *last_sparse_;
    if (name == "data") role.bounds.clear();
  } else if (name == "codes" && group.find("categories") &&
             (single_cell_ || group.text_attribute("encoding-type") == "categorical")) {
    role.field = group.path();
    role.bounds = {code_bounds(role.field, group["categories"])};
  } else if (const auto categories =
                 single_cell_ ? cells::categories_beside(group, name) : std::nullopt) {
    role.bounds = {code_bounds(path, *categories)};
  } else if (single_cell_ && (path == "obs" || path == "var")) {
    add_early_categories(array, role);
  }
  return role;
}

}  // namespace batchmill::checking
