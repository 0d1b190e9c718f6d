#include "collate/images/encoded_rows.h"

#include "core/string_slots.h"

namespace batchmill::images {
namespace {

// Strings of fixed length lose the zeros at their end, and a WebP file may end in a few.
constexpr size_t kRestoredZeros = 64;

// No image is shorter. A shorter last axis is one of channels.
constexpr int64_t kLeastBytes = 20;

}  // namespace

std::optional<Shape> frame_axes(const Field& field) {
  if (field.kind == Kind::String) return field.shape;
  // Some writers store the bytes as signed.
  if (field.dtype != DType::UInt8 && field.dtype != DType::Int8) return std::nullopt;
  if (field.kind == Kind::Sparse || field.shape.empty()) return std::nullopt;
  if (field.kind == Kind::Ragged && field.shape.size() > 1) return std::nullopt;
  if (field.kind == Kind::Dense && field.shape.back() < kLeastBytes) return std::nullopt;
  return Shape(field.shape.begin(), field.shape.end() - 1);
}

EncodedRow::EncodedRow(const Field& field, const Rows& rows, int64_t slot) {
  if (field.kind == Kind::String) {
    visit_strings(field, rows, slot, [&](std::string_view text) {
      codec::Input& frame = frames_.emplace_back(std::as_bytes(std::span(text)));
      if (!field.fixed_length || !text.starts_with("RIFF")) return;
      restored_.emplace_back(frame.begin(), frame.end()).resize(frame.size() + kRestoredZeros);
      frame = restored_.back();
    });
    return;
  }
  const int64_t bytes = field.kind == Kind::Dense ? field.shape.back() : rows.length(slot);
  const int64_t count = product(std::span(field.shape).first(field.shape.size() - 1));
  for (int64_t i = 0; i < count; ++i) frames_.emplace_back(rows.at(slot) + i * bytes, bytes);
}

}  // namespace batchmill::images
