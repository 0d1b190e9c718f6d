#include "batchmill/batch.h"

#include <algorithm>

#include "core/base.h"
#include "core/mapped.h"
#include "core/text.h"

namespace batchmill {
namespace {

template <class T>
const T& form(const Batch& batch, std::string_view name, std::string_view wanted) {
  const T* value = std::get_if<T>(&batch[name]);
  if (!value) fail<TypeError>("the field '{}' of this batch is not {}", name, wanted);
  return *value;
}

}  // namespace

Strings Strings::copy_of(const std::vector<std::string>& strings) {
  std::vector<int64_t> offsets{0};
  for (const std::string& text : strings) offsets.push_back(offsets.back() + std::ssize(text));
  Array bytes = Array::empty(DType::UInt8, {offsets.back()});
  char* out = reinterpret_cast<char*>(bytes.data.get());
  for (const std::string& text : strings) out = std::ranges::copy(text, out).out;
  return {std::move(bytes), Array::copy_of(offsets), std::nullopt, {std::ssize(strings)}};
}

std::string_view Strings::operator[](int64_t index) const {
  const auto at = offsets.values<const int64_t>();
  if (index < 0 || index >= size()) {
    fail<IndexError>("index {} is out of range for {} strings", index, size());
  }
  return {reinterpret_cast<const char*>(bytes.data.get()) + at[index],
          static_cast<size_t>(at[index + 1] - at[index])};
}

const Value& Batch::operator[](std::string_view name) const {
  for (const auto& [key, value] : fields) {
    if (key == name) return value;
  }
  const auto names = mapped(fields, [](const auto& field) { return field.first; });
  throw KeyError(unknown_name("field", name, names));
}

const Array& Batch::array(std::string_view name) const {
  return form<Array>(*this, name, "a dense array");
}

const Csr& Batch::csr(std::string_view name) const { return form<Csr>(*this, name, "CSR"); }

const Ragged& Batch::ragged(std::string_view name) const {
  return form<Ragged>(*this, name, "ragged");
}

const Strings& Batch::strings(std::string_view name) const {
  return form<Strings>(*this, name, "strings");
}

}  // namespace batchmill
