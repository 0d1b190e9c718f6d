#include "codec/item_filters.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/dtype.h"

namespace batchmill::codec {
namespace {

constexpr int64_t kStagedItems = 512;

void require_size(Input in, int64_t bytes) {
  if (std::ssize(in) == bytes) return;
  fail<Damage>("the data is corrupt: it decodes to {} bytes, not {}", in.size(), bytes);
}

// Writes the items of a box in C order, and returns their end. A constant `size` makes each copy
// one move.
template <class Size>
std::byte* gather(const std::byte* in, std::span<const int64_t> shape, const int64_t* strides,
                  Size size, std::byte* out) {
  const int64_t step = strides[0] * static_cast<int64_t>(size);
  if (shape.size() == 1) {
    for (int64_t i = 0; i < shape[0]; ++i, out += size) std::memcpy(out, in + i * step, size);
    return out;
  }
  for (int64_t i = 0; i < shape[0]; ++i) {
    out = gather(in + i * step, shape.subspan(1), strides + 1, size, out);
  }
  return out;
}

template <class T>
void add_up(std::byte* items, int64_t count) {
  for (int64_t i = 1; i < count; ++i) {
    const auto total = static_cast<T>(load<T>(items, i - 1) + load<T>(items, i));
    std::memcpy(items + i * sizeof(T), &total, sizeof(T));
  }
}

void add_up(std::byte* items, DType dtype, int64_t count) {
  if (dtype == DType::Float16) return add_up<Half>(items, count);
  if (dtype == DType::Float32) return add_up<float>(items, count);
  if (dtype == DType::Float64) return add_up<double>(items, count);
  // Differences wrap around, which only unsigned sums may.
  visit_integer(dtype, [&]<class T>(T) { add_up<std::make_unsigned_t<T>>(items, count); });
}

int64_t undo(const Recast& recast, Input in, Output out) {
  const auto& [stored, plain, differences, scaling] = recast;
  const int64_t from = item_size(stored.dtype);
  const int64_t to = item_size(plain.dtype);
  const int64_t count = std::min(std::ssize(in) / from, std::ssize(out) / to);
  require_size(in, count * from);
  std::array<std::byte, kStagedItems * sizeof(double)> staged;
  std::array<double, kStagedItems> wide;
  for (int64_t done = 0; done < count; done += kStagedItems) {
    const int64_t part = std::min(kStagedItems, count - done);
    std::memcpy(staged.data(), in.data() + done * from, part * from);
    if (stored.swapped) swap_bytes(staged.data(), stored.dtype, part);
    if (!scaling) {
      convert(staged.data(), stored.dtype, out.data() + done * to, plain.dtype, part);
      continue;
    }
    auto* wide_bytes = reinterpret_cast<std::byte*>(wide.data());
    convert(staged.data(), stored.dtype, wide_bytes, DType::Float64, part);
    for (int64_t i = 0; i < part; ++i) wide[i] = wide[i] / scaling->scale + scaling->offset;
    convert(wide_bytes, DType::Float64, out.data() + done * to, plain.dtype, part);
  }
  if (differences) add_up(out.data(), plain.dtype, count);
  if (plain.swapped) swap_bytes(out.data(), plain.dtype, count);
  return count * to;
}

}  // namespace

Shape strides_of(const Shape& chunk, const std::vector<size_t>& axes) {
  Shape strides(chunk.size());
  int64_t items = 1;
  for (size_t i = axes.size(); i-- > 0; items *= chunk[axes[i]]) strides[axes[i]] = items;
  return strides;
}

void copy_strided(const std::byte* in, const Shape& shape, const Shape& strides, int64_t item_bytes,
                  std::byte* out) {
  const auto with = [&](auto size) { gather(in, shape, strides.data(), size, out); };
  if (item_bytes == 1) return with(std::integral_constant<size_t, 1>{});
  if (item_bytes == 2) return with(std::integral_constant<size_t, 2>{});
  if (item_bytes == 4) return with(std::integral_constant<size_t, 4>{});
  if (item_bytes == 8) return with(std::integral_constant<size_t, 8>{});
  with(static_cast<size_t>(item_bytes));
}

Filter transpose_filter(const Shape& chunk, const std::vector<size_t>& axes, int64_t item_bytes) {
  const int64_t bytes = product(Shape{product(chunk), item_bytes});
  const auto decode = [=, strides = strides_of(chunk, axes)](Input in, Output out) {
    require_size(in, bytes);
    require_size(out, bytes);
    copy_strided(in.data(), chunk, strides, item_bytes, out.data());
    return bytes;
  };
  return {.stored_name = "transpose", .decode = decode, .plain_item = 1, .stored_item = 1};
}

Filter recast_filter(std::string name, const Recast& recast) {
  return {.stored_name = std::move(name),
          .decode = [recast](Input in, Output out) { return undo(recast, in, out); },
          .plain_item = item_size(recast.plain.dtype),
          .stored_item = item_size(recast.stored.dtype)};
}

}  // namespace batchmill::codec
