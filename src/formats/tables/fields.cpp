#include "formats/tables/fields.h"

#include <algorithm>
#include <map>
#include <set>

#include "containers/node.h"
#include "containers/unreadable_object.h"
#include "core/host.h"
#include "core/text.h"
#include "dataset/ragged_parts.h"
#include "dataset/time_units.h"
#include "formats/tables/conventions.h"
#include "formats/tables/doubts.h"
#include "formats/tables/mask_and_scale.h"
#include "formats/tables/row_axes.h"
#include "formats/tables/walk.h"
#include "formats/time_types.h"

namespace batchmill {
namespace {

// A dataset, or one member of a compound one.
struct StoredField {
  std::string name;
  Node node;
  ArrayPtr array;
  std::vector<std::string> members;
};

// Turns names into the stored fields that they stand for, and looks at no others.
class Finder {
 public:
  Finder(Node base, std::vector<std::string>& left_out)
      : base_(std::move(base)), left_out_(left_out) {}

  // Nothing if there is no such name.
  std::optional<std::vector<StoredField>> find(std::string_view name) {
    std::optional<Node> node = base_;
    for (size_t begin = 0; node && node->is_group() && begin < name.size();) {
      const size_t end = std::min(name.find('/', begin), name.size());
      node = node->find(name.substr(begin, end - begin));
      begin = end + 1;
    }
    if (!node) return std::nullopt;
    if (node->is_group()) return below(*node);
    if (!node->is_array()) return std::nullopt;
    if (name_of(node->path()) == name) return fields_in(*node);
    auto known = members_.find(node->path());
    if (known == members_.end()) {
      std::vector<StoredField> fields = fields_in(*node);
      NameIndex index(names_of(fields));
      known = members_.emplace(node->path(), Members{std::move(fields), std::move(index)}).first;
    }
    std::vector<StoredField> found;
    for (const size_t i : known->second.index.find(name)) found.push_back(known->second.fields[i]);
    return found.empty() ? std::nullopt : std::optional(std::move(found));
  }

  [[noreturn]] void refuse(std::string_view name, std::vector<std::string> more_names) {
    for (std::string& known : names_of(below(base_))) more_names.push_back(std::move(known));
    fail<KeyError>("{}: {}", base_.origin(), unknown_name("field", name, more_names));
  }

 private:
  struct Members {
    std::vector<StoredField> fields;
    NameIndex index;
  };

  static std::vector<std::string> names_of(const std::vector<StoredField>& fields) {
    std::vector<std::string> names;
    names.reserve(fields.size());
    for (const StoredField& field : fields) names.push_back(field.name);
    return names;
  }

  std::string name_of(std::string_view path) const {
    return std::string(trim_slashes(path.substr(base_.path().size())));
  }

  std::vector<StoredField> fields_in(const Node& node) const {
    const auto array = node.array();
    std::vector<StoredField> fields;
    for (std::vector<std::string>& members : member_paths(array->type)) {
      fields.push_back(
          {member_name(name_of(node.path()), members), node, array, std::move(members)});
    }
    return fields;
  }

  std::vector<StoredField> below(const Node& group) {
    std::vector<StoredField> fields;
    walk_arrays(
        group,
        [&](const Node& node) {
          if (group.path().empty() && is_matlab_internal(node.path())) return;
          if (is_netcdf_dimension(node)) return;
          std::ranges::move(fields_in(node), std::back_inserter(fields));
          if (std::ssize(fields) <= kMostFields) return;
          fail<FormatError>("{}: it holds over {} fields; choose some with fields= or group=",
                            group.origin(), count_text(kMostFields));
        },
        [&](const std::string& path, const FormatError& error) {
          if (const auto* object = dynamic_cast<const UnreadableObject*>(&error)) throw *object;
          left_out_.push_back(fmt::format("{} (its link cannot be followed)", name_of(path)));
        });
    return fields;
  }

  Node base_;
  std::vector<std::string>& left_out_;
  std::map<std::string, Members> members_;
};

class Selector {
 public:
  Selector(const Node& base, const OpenOptions& options)
      : base_(base), options_(options), finder_(base, selected_.left_out) {
    for (const auto& [name, parts] : options.ragged) {
      declared_.push_back(name);
      replaced_.insert(
          {name, std::string(trim_slashes(parts.values)), std::string(trim_slashes(parts.bounds))});
    }
    for (const auto& [name, slices] : options.slices) slices_[trim_slashes(name)] = slices;
    using Form = EpisodeEdges::Form;
    if (const auto& edges = options.episodes;
        edges && (edges->form == Form::Ends || edges->form == Form::Starts)) {
      replaced_.emplace(trim_slashes(edges->paths.at(0)));
    }
  }

  Selected select() && {
    for (const auto& [name, axis] : options_.row_axes) {
      if (!finder_.find(trim_slashes(name))) finder_.refuse(name, {});
    }
    const NameIndex declared(declared_);
    for (const std::string& asked : options_.fields.value_or(std::vector<std::string>{""})) {
      const std::string_view name = trim_slashes(asked);
      const std::vector<size_t> ragged = declared.find(asked);
      for (const size_t i : ragged) add_ragged(declared_[i]);
      if (!options_.ragged.contains(asked)) add_stored(name, !ragged.empty());
    }
    for (const auto& [name, slices] : slices_) {
      if (sliced_.contains(name)) continue;
      fail<KeyError>("{}: slices=: among the fields selected, {}", base_.origin(),
                     unknown_name("field", name, Table{selected_.columns}.names()));
    }
    return std::move(selected_);
  }

 private:
  Selection selection_of(const StoredField& field) const {
    const auto found = slices_.find(field.name);
    if (found == slices_.end()) return {field.members};
    return {.members = field.members, .slices = found->second};
  }

  ColumnPtr unpacked(const StoredField& field, const ColumnPtr& column) {
    if (field.array->type.kind != Type::Class::Number) return column;
    if (options_.mask_and_scale.value_or(false)) return masked_and_scaled(field.node, column);
    if (options_.mask_and_scale || !is_scaled(field.node)) return column;
    return doubted(column, Doubt::RawValues, field.name);
  }

  ColumnPtr stored_column(const StoredField& field, RowAxis axis) {
    sliced_.insert(field.name);
    return Oriented(field.array, axis, selection_of(field)).column();
  }

  ColumnPtr column_of(const StoredField& field, RowAxis axis) {
    const ColumnPtr column = stored_column(field, axis);
    const std::string unit = time_unit_in(leaf_of(field.array->type, field.members).type);
    return unit.empty() ? unpacked(field, column) : with_time_unit(column, unit);
  }

  void add_stored(std::string_view name, bool may_be_absent) {
    const auto fields = finder_.find(name);
    if (!fields && may_be_absent) return;
    if (!fields) finder_.refuse(name, declared_);
    bool any = may_be_absent;
    for (const StoredField& field : *fields) {
      if (field.name != name && !is_wanted_unasked(field)) continue;
      any = true;
      if (!names_.insert(field.name).second) continue;
      const RowAxis axis = row_axis_of(field.name, options_);
      selected_.columns.push_back({field.name, column_of(field, axis)});
      if (!axis) selected_.wholes.insert(field.name);
    }
    if (any || name.empty()) return;
    fail<FormatError>("{}: nothing in '{}' can be a field{}{}", base_.origin(), name,
                      selected_.left_out.empty() ? "" : ": ", join(selected_.left_out, "; ", 5));
  }

  bool is_wanted_unasked(const StoredField& field) {
    const RowAxis axis = row_axis_of(field.name, options_);
    const bool has_no_rows = field.array->shape.empty() && (axis || field.array->is_null);
    if (has_no_rows || replaced_.contains(field.name)) return false;
    const std::string problem = Oriented(field.array, axis, selection_of(field)).problem();
    if (!problem.empty()) selected_.left_out.push_back(fmt::format("{} ({})", field.name, problem));
    return problem.empty();
  }

  StoredField part(std::string_view name) {
    const auto fields = finder_.find(trim_slashes(name));
    if (!fields) finder_.refuse(name, {});
    if (fields->size() != 1 || fields->front().name != trim_slashes(name)) {
      fail<FormatError>("{}: expected '{}' to be one array, found a group or compound",
                        base_.origin(), name);
    }
    return fields->front();
  }

  void add_ragged(const std::string& name) {
    if (!names_.insert(name).second) return;
    const RaggedParts& parts = options_.ragged.at(name);
    const auto axis_of = [&](const StoredField& field) {
      return row_axis_of(field.name, options_).value_or(0);
    };
    const StoredField values = part(parts.values);
    const ColumnPtr items = column_of(values, axis_of(values));
    const StoredField bounds = part(parts.bounds);
    selected_.columns.push_back(
        {name, ragged_from_parts(items, stored_column(bounds, axis_of(bounds)), parts.form)});
  }

  const Node& base_;
  const OpenOptions& options_;
  Selected selected_;
  Finder finder_;
  std::vector<std::string> declared_;
  std::set<std::string> replaced_;
  std::map<std::string_view, std::span<const AxisSlice>> slices_;
  std::set<std::string, std::less<>> sliced_;
  std::set<std::string> names_;
};

}  // namespace

Selected select_columns(const Node& base, const OpenOptions& options) {
  return Selector(base, options).select();
}

bool holds_data(const Node& base, const OpenOptions& options) {
  bool any = false;
  walk_arrays(
      base,
      [&](const Node& node) {
        const auto array = node.array();
        any |= !array->shape.empty() && array->shape[0] > 0;
      },
      [&](const std::string&, const FormatError&) { any = true; });
  return any || (!options.row_axis && !base.names().empty());
}

}  // namespace batchmill
