#pragma once

#include <compare>
#include <memory>
#include <vector>

#include "core/base.h"

struct zimg_filter_graph;

namespace batchmill::images {

/// Resizes planes of uint16 or float in one direction, through zimg. It is safe to share.
///
/// zimg mirrors a plane at its edges. Pillow and torchvision leave out what lies beyond an edge,
/// and scale up the other weights. To give their values, a plane comes between two margins of
/// zeros, and the results that reach into those are scaled afterwards.
class Filter {
 public:
  struct Kind {
    bool vertical = false;
    /// The lengths along its direction, without the margins, and the length across it.
    int64_t from = 0;
    int64_t to = 0;
    int64_t breadth = 0;
    bool cubic = false;
    bool floats = false;

    auto operator<=>(const Kind&) const = default;
  };

  /// Planes and their lines start at multiples of this many bytes.
  static constexpr int64_t kAlignment = 64;

  /// Its weights take longer to work out than to apply to one image, so recent filters are kept.
  static std::shared_ptr<const Filter> of(const Kind& kind);
  explicit Filter(const Kind& kind);

  int64_t margin() const { return margin_; }

  /// `in` starts at its first margin.
  void apply(const std::byte* in, int64_t in_line_bytes, std::byte* out,
             int64_t out_line_bytes) const;

 private:
  void find_gains();
  template <class Sample>
  void apply_gains(Sample* out, int64_t line) const;

  Kind kind_;
  int64_t margin_ = 0;
  /// The results that reach into a margin, each with the factor that makes up for it.
  std::vector<std::pair<int64_t, float>> gains_;
  std::shared_ptr<const zimg_filter_graph> graph_;
  size_t work_bytes_ = 0;
};

}  // namespace batchmill::images
