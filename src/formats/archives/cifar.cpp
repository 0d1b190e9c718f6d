#include "formats/archives/cifar.h"

#include <algorithm>

#include "codec/pickle.h"
#include "core/dtype.h"
#include "core/mapped.h"
#include "core/text.h"

namespace batchmill {
namespace {

// A label of the binary edition is one byte.
constexpr size_t kMostNames = 256;

const pickle::Value& entry(const pickle::Value& dict, std::string_view key) {
  const pickle::Value* value = dict.find(key);
  if (!value) fail<Damage>("expected a pickled dict with the key '{}'", key);
  return *value;
}

// Null unless the value is NumPy integers with that many axes.
const Array* integers_of(const pickle::Value& value, size_t axes) {
  const auto* numpy = value.as<pickle::NumPy>();
  const bool suits = numpy && !numpy->strings && is_integer(numpy->array.dtype) &&
                     numpy->array.shape.size() == axes;
  return suits ? &numpy->array : nullptr;
}

// The original files hold lists of `int`; files made like them often hold NumPy's integers.
std::vector<int64_t> labels_of(const pickle::Value& value, std::string_view key) {
  std::vector<int64_t> labels;
  const auto append = [&](const Array& array) {
    labels.resize(labels.size() + array.size());
    convert(array.data.get(), array.dtype,
            std::as_writable_bytes(std::span(labels).last(array.size())).data(), DType::Int64,
            array.size());
  };
  if (const Array* array = integers_of(value, 1)) {
    append(*array);
    return labels;
  }
  const auto* list = value.as<pickle::List>();
  if (!list) fail<Damage>("expected a list of integers under '{}'", key);
  for (const pickle::Value& item : list->items) {
    if (const auto* label = item.as<int64_t>()) {
      labels.push_back(*label);
    } else if (const Array* scalar = integers_of(item, 0)) {
      append(*scalar);
    } else {
      fail<Damage>("expected an integer at row {} of '{}'", labels.size(), key);
    }
  }
  return labels;
}

}  // namespace

CifarBatch parse_cifar_pickle(std::span<const std::byte> bytes,
                              std::span<const std::string_view> label_keys) {
  const pickle::Value dict = pickle::parse(bytes);
  const auto* data = entry(dict, "data").as<pickle::NumPy>();
  if (!data || data->strings) fail<Damage>("expected an array of numbers under 'data'");
  const Array& images = data->array;
  const int64_t rows = images.shape.empty() ? 0 : images.shape[0];
  if (images.dtype != DType::UInt8 ||
      (images.shape != Shape{rows, kCifarImageBytes} && images.shape != Shape{rows, 3, 32, 32})) {
    fail<Damage>("expected uint8 rows of {} values under 'data', found {} of shape {}",
                 kCifarImageBytes, dtype_name(images.dtype), shape_text(images.shape));
  }
  CifarBatch batch{images};
  for (const std::string_view key : label_keys) {
    const auto& labels = batch.labels.emplace_back(labels_of(entry(dict, key), key));
    if (std::ssize(labels) != rows) {
      fail<Damage>("'data' has {} rows, but '{}' has {}", rows, key, labels.size());
    }
  }
  return batch;
}

CifarBatch parse_cifar_records(std::span<const std::byte> bytes, int64_t label_bytes) {
  const int64_t record_bytes = label_bytes + kCifarImageBytes;
  const int64_t rows = std::ssize(bytes) / record_bytes;
  if (rows == 0 || std::ssize(bytes) % record_bytes != 0) {
    fail<Damage>("expected whole records of {} bytes, found {} bytes", count_text(record_bytes),
                 count_text(std::ssize(bytes)));
  }
  CifarBatch batch{Array::empty(DType::UInt8, {rows, kCifarImageBytes})};
  batch.labels.resize(label_bytes);
  const std::byte* in = bytes.data();
  for (int64_t row = 0; row < rows; ++row, in += kCifarImageBytes) {
    for (auto& labels : batch.labels) labels.push_back(std::to_integer<int64_t>(*in++));
    std::copy_n(in, kCifarImageBytes, batch.images.data.get() + row * kCifarImageBytes);
  }
  return batch;
}

std::vector<std::string> parse_cifar_meta(std::span<const std::byte> bytes, std::string_view key) {
  const pickle::Value dict = pickle::parse(bytes);
  const auto* list = entry(dict, key).as<pickle::List>();
  if (!list || !std::ranges::all_of(list->items, &pickle::Value::string)) {
    fail<Damage>("expected a list of strings under '{}'", key);
  }
  return mapped(list->items, [](const pickle::Value& item) { return std::string(*item.string()); });
}

std::vector<std::string> parse_cifar_names(std::span<const std::byte> bytes) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto trimmed = [&](std::string_view text) {
    return text.substr(0, text.find_last_not_of(kSpace) + 1);
  };
  // Only blank lines at the end are dropped: one between names would shift the later ones.
  std::string_view text = trimmed({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  std::vector<std::string> names;
  while (!text.empty()) {
    if (names.size() == kMostNames) fail<Damage>("expected at most {} class names", kMostNames);
    const std::string_view line = text.substr(0, text.find('\n'));
    if (names.emplace_back(trimmed(line)).empty()) {
      fail<Damage>("expected a class name on line {}", names.size());
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return names;
}

}  // namespace batchmill
