#include "core/identity.h"

#include <filesystem>
#include <string>

#include "core/column.h"
#include "core/random.h"

namespace batchmill {

Identity Identity::restored(uint64_t selection, uint64_t version, bool ignores_entries) {
  Identity identity;
  identity.selection_ = selection;
  identity.version_ = version;
  identity.known_ = true;
  identity.ignores_entries_ = ignores_entries;
  return identity;
}

void Identity::add_number(uint64_t number) { selection_ = key_of(selection_, number); }

void Identity::add(std::string_view text) { selection_ = key_of_text(text, selection_); }

void Identity::add(const Identity& part) {
  add_number(part.selection_);
  version_ = key_of(version_, part.version_);
  known_ &= part.known_;
  ignores_entries_ |= part.ignores_entries_;
}

void Identity::add(const ByteSource& source) {
  const std::string validator = source.validator();
  known_ &= !validator.empty();
  version_ = key_of(key_of_text(validator, version_), source.size());
  const std::string location = source.location();
  if (location.empty() || source.remote()) return add(source.name());
  add(std::filesystem::path(location).lexically_normal().native());
}

void Identity::add(const Column& column) {
  const Field& field = column.field();
  add(of(kind_name(field.kind), dtype_name(field.dtype), field.shape, column.rows(),
         column.identity()));
}

Identity Identity::ignoring_entries() const {
  Identity identity = *this;
  identity.ignores_entries_ = true;
  return identity;
}

}  // namespace batchmill
