#include "dataset/unpacked_column.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "core/cropping.h"
#include "core/dtype.h"
#include "core/random.h"
#include "dataset/base_columns.h"

namespace batchmill {
namespace {

constexpr int64_t kItemsAtOnce = 1024;

// Each step is a loop of its own, which the compiler can vectorise.
template <class T>
void unpack(const Packing& packing, std::span<double> values) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  const auto rounded = [](double value) { return static_cast<double>(static_cast<T>(value)); };
  for (const double missing : packing.missing) {
    for (double& value : values) value = value == missing ? kNaN : value;
  }
  for (double& value : values) value = rounded(value);
  if (const std::optional<double> scale = packing.scale) {
    for (double& value : values) value = rounded(value * *scale);
  }
  if (const std::optional<double> offset = packing.offset) {
    for (double& value : values) value = rounded(value + *offset);
  }
}

void put_unpacked(const Packing& packing, const Target& target, int64_t first,
                  const std::byte* items, int64_t count) {
  if (packing.missing.empty() && !packing.scale && !packing.offset) {
    return target.put(first, items, packing.stored, count);
  }
  std::array<double, kItemsAtOnce> wide;
  std::array<double, kItemsAtOnce> narrow;
  auto* const wide_bytes = reinterpret_cast<std::byte*>(wide.data());
  auto* const narrow_bytes = reinterpret_cast<std::byte*>(narrow.data());
  for (int64_t done = 0; done < count; done += kItemsAtOnce) {
    const int64_t part = std::min(kItemsAtOnce, count - done);
    convert(items + done * item_size(packing.stored), packing.stored, wide_bytes, DType::Float64,
            part);
    const auto in_type = packing.result == DType::Float32   ? unpack<float>
                         : packing.result == DType::Float16 ? unpack<Half>
                                                            : unpack<double>;
    in_type(packing, std::span(wide).first(part));
    convert(wide_bytes, DType::Float64, narrow_bytes, packing.result, part);
    target.put(first + done, narrow_bytes, packing.result, part);
  }
}

class UnpackedColumn final : public ForwardingColumn, public Croppable {
 public:
  UnpackedColumn(Field field, ColumnPtr base, Packing packing)
      : ForwardingColumn(std::move(field), std::move(base)), packing_(std::move(packing)) {}

  Layout layout() const override {
    Layout layout = base().layout();
    layout.view_key = key_of(layout.view_key, key());
    layout.notes.emplace_back("masked and scaled");
    return layout;
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    const auto store = [this, target](int64_t first, const std::byte* items, DType, int64_t count) {
      put_unpacked(packing_, target, first, items, count);
    };
    base().read(runs, target.diverted_to(store, width_of(field())), job);
  }

  Identity identity() const override { return Identity::of("unpacked", base(), key()); }

  ColumnPtr cropped(Cropping& cropping) const override {
    return cropped_over<UnpackedColumn>(*this, shared_base(), cropping, packing_);
  }

 private:
  uint64_t key() const {
    uint64_t key = key_of(packing_.stored, std::bit_cast<uint64_t>(packing_.scale.value_or(1)),
                          std::bit_cast<uint64_t>(packing_.offset.value_or(0)));
    for (const double one : packing_.missing) key = key_of(key, std::bit_cast<uint64_t>(one));
    return key;
  }

  Packing packing_;
};

}  // namespace

ColumnPtr unpacked_column(ColumnPtr column, Packing packing) {
  Field field{.dtype = packing.result, .shape = column->field().shape};
  return std::make_shared<UnpackedColumn>(std::move(field), std::move(column), std::move(packing));
}

}  // namespace batchmill
