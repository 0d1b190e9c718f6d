#include <cmath>
#include <numeric>

#include "command.h"
#include "core/dtype.h"
#include "opening.h"

namespace batchmill::cli {
namespace {

Json real_json(double value) {
  // JSON has no such numbers, and null means missing.
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

Json item_json(const Array& array, int64_t index) {
  return visit_dtype(array.dtype, [&]<class T>(T) -> Json {
    const T value = reinterpret_cast<const T*>(array.data.get())[index];
    if constexpr (std::is_integral_v<T>) {
      return value;
    } else if constexpr (requires { value.imag(); }) {
      return {{"real", real_json(value.real())}, {"imag", real_json(value.imag())}};
    } else {
      return real_json(static_cast<double>(value));
    }
  });
}

// Nested lists of the given shape, with `item(i)` from i = `first` on.
Json nested(std::span<const int64_t> shape, int64_t first,
            const std::function<Json(int64_t)>& item) {
  if (shape.empty()) return item(first);
  Json list = Json::array();
  const int64_t step = product(shape.subspan(1));
  for (int64_t i = 0; i < shape[0]; ++i)
    list.push_back(nested(shape.subspan(1), first + i * step, item));
  return list;
}

// Entries [begin, end) of an array's first axis.
Json slice_json(const Array& array, int64_t begin, int64_t end) {
  Shape shape = array.shape;
  shape[0] = end - begin;
  return nested(shape, begin * product(std::span(shape).subspan(1)),
                [&](int64_t i) { return item_json(array, i); });
}

Json row_json(const Field& field, const Value& value, int64_t row) {
  if (const auto* csr = std::get_if<Csr>(&value)) {
    const int64_t begin = item_json(csr->indptr, row);
    const int64_t end = item_json(csr->indptr, row + 1);
    return {{"indices", slice_json(csr->indices, begin, end)},
            {"values", slice_json(csr->data, begin, end)}};
  }
  if (const auto* ragged = std::get_if<Ragged>(&value)) {
    const auto offsets = ragged->offsets.values<int64_t>();
    return slice_json(ragged->values, offsets[row], offsets[row + 1]);
  }
  if (const auto* strings = std::get_if<Strings>(&value)) {
    return nested(field.shape, row * product(field.shape), [&](int64_t i) {
      return strings->missing && strings->missing->values<bool>()[i] ? Json() : Json((*strings)[i]);
    });
  }
  Json json = slice_json(std::get<Array>(value), row, row + 1)[0];
  if (!field.categories || !json.is_number()) return json;
  if (json < 0) return nullptr;
  return std::visit([](const auto& label) { return Json(label); }, (*field.categories)[json]);
}

std::string brief(const Json& json) {
  constexpr size_t kWidth = 24;
  if (json.is_string()) {
    // Encoded images and the like show their first bytes, as they do in a ragged field.
    const auto& text = json.get_ref<const std::string&>();
    const bool holds_bytes = text.size() > kWidth && text.find('\0') != text.npos;
    return holds_bytes ? brief(std::vector<std::uint8_t>(text.begin(), text.end())) : text;
  }
  if (json.is_number_float()) return fmt::format("{:.6g}", json.get<double>());
  if (!json.is_structured()) return json.is_null() ? "(missing)" : json.dump();
  const bool sparse = json.contains("indices");
  std::string text;
  size_t place = 0;
  for (const Json& item : sparse ? json["values"] : json) {
    if (text.size() > kWidth) return "[" + text + " ...]";
    text +=
        (place > 0 ? " " : "") + (sparse ? brief(json["indices"][place]) + ":" : "") + brief(item);
    ++place;
  }
  return "[" + text + "]";
}

class Head final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return opening_.arguments({{"-n,--rows", "How many rows to show", &count_}});
  }

  int run(bool as_json) override {
    at_least("-n", count_, 0);
    const Dataset dataset = open(opening_.sources(), opening_.options());
    std::vector<int64_t> rows(std::min(count_, dataset.size()));
    std::iota(rows.begin(), rows.end(), 0);
    const Batch batch = dataset.read(rows, SparseOutput::Csr);
    Json records = Json::array();
    std::vector<std::vector<std::string>> table{dataset.schema().names()};
    for (const int64_t row : rows) {
      Json& record = records.emplace_back();
      auto& cells = table.emplace_back();
      for (const Field& field : dataset.schema()) {
        cells.push_back(brief(record[field.name] = row_json(field, batch[field.name], row)));
      }
    }
    as_json ? print_json(records) : print_table(table);
    return 0;
  }

 private:
  Opening opening_;
  int64_t count_ = 5;
};

const Registration head_command("head", "Print the first rows", std::make_unique<Head>());

}  // namespace
}  // namespace batchmill::cli
