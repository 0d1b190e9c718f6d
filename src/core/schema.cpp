#include "batchmill/schema.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/base.h"
#include "core/mapped.h"
#include "core/text.h"

namespace batchmill {

std::string_view kind_name(Kind kind) {
  constexpr std::array<std::string_view, 4> kNames{"dense", "sparse", "ragged", "string"};
  return kNames[static_cast<size_t>(kind)];
}

std::string label_text(const Label& label) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, label);
}

std::string type_text(const Field& field) {
  if (field.categories) return fmt::format("categorical ({} classes)", field.categories->size());
  std::string text(field.kind == Kind::String ? "string" : dtype_name(field.dtype));
  if (field.kind == Kind::Sparse || field.kind == Kind::Ragged) {
    text = fmt::format("{} {}", kind_name(field.kind), text);
  }
  return field.shape.empty() ? text : text + " " + shape_text(field.shape);
}

Schema::Schema(std::vector<Field> fields) : fields_(std::move(fields)), by_name_(fields_.size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {}, [&](size_t i) { return std::string_view(fields_[i].name); });
}

const Field* Schema::find(std::string_view name) const {
  const auto name_at = [&](size_t i) { return std::string_view(fields_[i].name); };
  const auto found = std::ranges::lower_bound(by_name_, name, {}, name_at);
  return found != by_name_.end() && name_at(*found) == name ? &fields_[*found] : nullptr;
}

size_t Schema::index_of(std::string_view name) const {
  const Field* field = find(name);
  if (!field) throw KeyError(unknown_name("field", name, names()));
  return field - fields_.data();
}

bool Schema::contains(std::string_view name) const { return find(name) != nullptr; }

std::vector<std::string> Schema::names() const { return mapped(fields_, &Field::name); }

}  // namespace batchmill
