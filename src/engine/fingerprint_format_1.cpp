// States of format 1 hold digests of texts that were also shown to people. These are those texts,
// kept apart from the ones shown. Nothing here may ever change.

#include <array>

#include "collate/own_transform.h"
#include "core/random.h"
#include "dataset/table.h"
#include "engine/position.h"

namespace batchmill {
namespace {

constexpr std::array<std::string_view, 4> kKinds{"dense", "sparse", "ragged", "string"};
constexpr std::array<std::string_view, 14> kDTypes{
    "bool",   "int8",   "int16",   "int32",   "int64",   "uint8",     "uint16",
    "uint32", "uint64", "float16", "float32", "float64", "complex64", "complex128"};

uint64_t digest_of_types(const Dataset& dataset) {
  uint64_t key = 0;
  for (const Field& field : dataset.schema()) {
    key = key_of_text(kKinds.at(static_cast<size_t>(field.kind)), key);
    key = key_of_text(kDTypes.at(static_cast<size_t>(field.dtype)), key);
    for (const int64_t size : field.shape) key = key_of(key, size);
    // In this format, named integers count as plain ones.
    if (field.categories && !dataset.table().column(field.name)->layout().named_integers) {
      for (const Label& label : *field.categories) {
        std::visit([&](const auto& value) { key = key_of_text(fmt::format("{}", value), key); },
                   label);
      }
    }
    if (field.columns && !dataset.table().column(field.name)->layout().inferred_names) {
      for (const std::string& name : *field.columns) key = key_of_text(name, key);
    }
  }
  return key;
}

std::string text_of(const Transform& transform) {
  const auto* own = dynamic_cast<const OwnTransform*>(&transform);
  if (!own) return transform.describe();
  const Call call = own->call();
  std::string text = fmt::format("{}('{}'", call.kind, transform.field());
  const auto append = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, std::vector<double>>) {
      for (size_t i = 0; i < value.size(); ++i) {
        text += fmt::format("{}{}", i == 0 ? "(" : ", ", value[i]);
      }
      text += ')';
    } else if constexpr (std::is_same_v<T, std::string>) {
      text += fmt::format("'{}'", value);
    } else if constexpr (std::is_same_v<T, bool>) {
      text += value ? "True" : "False";
    } else {
      text += fmt::format("{}", value);
    }
  };
  for (const auto& [name, value] : call.arguments) {
    text += name.empty() ? ", " : fmt::format(", {}=", name);
    std::visit(append, value);
  }
  return text + ')';
}

}  // namespace

Fingerprint in_format_1(Fingerprint print, const Dataset& dataset, const LoaderOptions& options) {
  print["field types, categories or columns"] = digest_text(digest_of_types(dataset));
  print.erase("labels to balance");
  uint64_t key = 0;
  for (const TransformPtr& transform : options.transforms) {
    key = key_of_text(text_of(*transform), key);
  }
  if (!options.transforms.empty()) print["transforms"] = digest_text(key);
  return print;
}

}  // namespace batchmill
