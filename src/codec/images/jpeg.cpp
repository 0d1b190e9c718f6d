#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include "codec/images/reader.h"

// These need <cstdio> before them, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace batchmill::codec {
namespace {

// Real progressive files have about ten, and each one costs a pass over the whole image.
constexpr int kMostScans = 500;

// Cameras leave a few stray bytes after the pixels. More mean that the decoder lost its way.
constexpr int64_t kMostStrayBytes = 16;

// Chroma is interpolated between neighbours, so the columns at the edge of a part come out wrong.
constexpr int64_t kMarginPixels = 8;

// libjpeg expects its handlers not to return. It is built with unwind tables on the platforms that
// batchmill supports, and keeps all its memory in the object that Decompressor frees.
[[noreturn]] void raise_error(j_common_ptr info) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  info->err->format_message(info, text.data());
  fail<Damage>("the JPEG does not decode: {}", text.data());
}

bool has_lost_its_way(const jpeg_decompress_struct& info) {
  if (info.output_width == 0) return false;  // It is still in the header.
  const JOCTET* const end = info.src->next_input_byte;
  const int64_t stray = info.err->msg_parm.i[0];
  return stray - std::count(end - stray, end, 0) > kMostStrayBytes;
}

// After most warnings libjpeg would go on with pixels that it makes up.
void judge_warning(j_common_ptr info, int level) {
  if (level >= 0) return;
  switch (info->err->msg_code) {
    case JWRN_JPEG_EOF:
      fail<Damage>("the JPEG is truncated");
    case JWRN_EXTRANEOUS_DATA:
      if (!has_lost_its_way(*reinterpret_cast<j_decompress_ptr>(info))) return;
      break;
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
      return;
    default:
      break;
  }
  raise_error(info);
}

void count_scans(j_common_ptr info) {
  if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number <= kMostScans) return;
  fail<Damage>("the JPEG has more than {} scans", kMostScans);
}

struct Decompressor : jpeg_decompress_struct {
  Decompressor() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = raise_error;
    errors.emit_message = judge_warning;
    jpeg_create_decompress(this);
    progress = &monitor;
  }
  Decompressor(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{.progress_monitor = count_scans};
};

class JpegReader final : public ImageReader {
 public:
  explicit JpegReader(Input bytes) : bytes_(bytes) {
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info_, TRUE);
    height = info_.image_height;
    width = info_.image_width;
    const int components = info_.num_components;
    stored = components == 1 ? Colors::Grey : components == 4 ? Colors::Cmyk : Colors::Rgb;
  }

  Colors nearest(Colors wanted) const override {
    return stored == Colors::Cmyk || wanted == Colors::Grey ? stored : wanted;
  }

  void read(Colors colors, const Rect& part, std::byte* out) override {
    info_.out_color_space = colors == Colors::Grey   ? JCS_GRAYSCALE
                            : colors == Colors::Rgb  ? JCS_RGB
                            : colors == Colors::Rgba ? JCS_EXT_RGBA
                                                     : JCS_CMYK;
    jpeg_start_decompress(&info_);
    // Only reading on to the end would show that a file is cut short.
    const bool may_skip = !info_.progressive_mode && ends_well();
    const int64_t left = may_skip ? narrow_to(part) : 0;
    const int64_t bottom = may_skip ? part.bottom() : height;
    if (may_skip && part.top > 0) jpeg_skip_scanlines(&info_, part.top);
    const int64_t pixel = pixel_bytes(colors);
    while (info_.output_scanline < bottom) {
      std::byte* const start = out + (info_.output_scanline * width + left) * pixel;
      auto* line = reinterpret_cast<JSAMPROW>(start);
      jpeg_read_scanlines(&info_, &line, 1);
      // Photoshop stores the inverse, and all other writers have followed it.
      if (colors != Colors::Cmyk) continue;
      for (std::byte& ink : std::span(start, info_.output_width * pixel)) ink = ~ink;
    }
    if (bottom == height) jpeg_finish_decompress(&info_);
  }

  Input exif() override {
    for (jpeg_saved_marker_ptr marker = info_.marker_list; marker; marker = marker->next) {
      if (marker->data_length < 4 || std::memcmp(marker->data, "Exif", 4) != 0) continue;
      return std::as_bytes(std::span(marker->data, marker->data_length));
    }
    return {};
  }

 private:
  // Whether the end marker comes last, but for padding.
  bool ends_well() const {
    const std::string_view text(reinterpret_cast<const char*>(bytes_.data()), bytes_.size());
    return text.substr(0, text.find_last_not_of('\0') + 1).ends_with("\xff\xd9");
  }

  // Returns the first column that will be decoded.
  int64_t narrow_to(const Rect& part) {
    JDIMENSION left = std::max<int64_t>(0, part.left - kMarginPixels);
    JDIMENSION columns = std::min(width, part.right() + kMarginPixels) - left;
    jpeg_crop_scanline(&info_, &left, &columns);
    return left;
  }

  Input bytes_;
  Decompressor info_;
};

}  // namespace

std::unique_ptr<ImageReader> open_jpeg(Input bytes) { return std::make_unique<JpegReader>(bytes); }

}  // namespace batchmill::codec
