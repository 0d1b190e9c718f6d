#include "chunked/type.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill {

bool Type::is_variable() const {
  return kind == Class::VariableString || kind == Class::Sequence ||
         std::ranges::any_of(parts, &Type::is_variable);
}

std::string_view Type::unpadded(const std::byte* stored) const {
  const std::string_view all(reinterpret_cast<const char*>(stored), size);
  if (padding == Padding::Terminator) return all.substr(0, all.find('\0'));
  const std::string_view blank =
      padding == Padding::Spaces ? std::string_view(" \0", 2) : std::string_view("\0", 1);
  return all.substr(0, all.find_last_not_of(blank) + 1);
}

Leaf leaf_of(const Type& type, const std::vector<std::string>& members) {
  Leaf leaf;
  const Type* at = &type;
  for (size_t depth = 0;; ++depth) {
    for (; at->kind == Type::Class::Array; at = at->parts.data()) {
      for (size_t axis = 0; axis < at->dims.size(); ++axis) {
        leaf.dims.push_back(at->dims[axis]);
        leaf.steps.push_back(product(std::span(at->dims).subspan(axis + 1)) * at->parts[0].size);
      }
    }
    if (depth == members.size()) break;
    if (at->kind == Type::Class::Sequence) {
      leaf.inner_members.assign(members.begin() + static_cast<std::ptrdiff_t>(depth),
                                members.end());
      break;
    }
    const auto member = std::ranges::find(at->parts, members[depth], &Type::name);
    if (at->kind != Type::Class::Compound || member == at->parts.end()) {
      std::vector<std::string> names;
      names.reserve(at->parts.size());
      for (const Type& part : at->parts) names.push_back(part.name);
      throw KeyError(unknown_name("member", members[depth], names));
    }
    at = &*member;
    leaf.offset += at->offset;
  }
  leaf.type = *at;
  return leaf;
}

Leaf Leaf::item() const { return leaf_of(type.parts[0], inner_members); }

std::vector<std::vector<std::string>> member_paths(const Type& type) {
  if (type.parts.empty()) return {{}};
  if (type.kind != Type::Class::Compound) return member_paths(type.parts[0]);
  std::vector<std::vector<std::string>> paths;
  for (const Type& part : type.parts) {
    for (std::vector<std::string>& path : member_paths(part)) {
      path.insert(path.begin(), part.name);
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

std::string member_name(std::string name, const std::vector<std::string>& members) {
  for (const std::string& member : members) name += name.empty() ? member : "/" + member;
  return name;
}

}  // namespace batchmill
