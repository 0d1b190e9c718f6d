#include "batchmill/schema.h"

#include <algorithm>
#include <array>

#include "core/base.h"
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

size_t Schema::index_of(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  if (found == fields_.end()) throw KeyError(unknown_name("field", name, names()));
  return found - fields_.begin();
}

bool Schema::contains(std::string_view name) const {
  return std::ranges::find(fields_, name, &Field::name) != fields_.end();
}

std::vector<std::string> Schema::names() const {
  std::vector<std::string> names;
  names.reserve(fields_.size());
  for (const Field& field : fields_) names.push_back(field.name);
  return names;
}

}  // namespace batchmill
