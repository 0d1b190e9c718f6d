#include "batchmill/transform.h"
#include "collate/own_transform.h"
#include "collate/pipeline.h"
#include "core/cloned.h"
#include "core/dtype.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace batchmill {
namespace {

#ifdef __x86_64__
// Compilers do not vectorise this conversion. Returns the number of items done.
[[gnu::target("avx2,f16c")]] int64_t narrow_to_half(const std::byte* in, std::byte* out,
                                                    int64_t count) {
  int64_t done = 0;
  for (; done + 8 <= count; done += 8) {
    const __m256 floats = _mm256_loadu_ps(reinterpret_cast<const float*>(in + 4 * done));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + 2 * done),
                     _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  return done;
}
#endif

// Token ids are stored so, and PyTorch wants them as int64.
BATCHMILL_CLONED void widen_tokens(const std::byte* __restrict in, int64_t* __restrict out,
                                   int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = load<std::uint16_t>(in, i);
}

class CastStep final : public Step {
 public:
  CastStep(const Field& from, DType to) : from_(from.dtype), to_(to), items_(width_of(from)) {}

  bool apply(const Row& row, std::byte* out) const override {
    const int64_t count = row.length * items_;
    if (from_ == DType::UInt16 && to_ == DType::Int64) {
      widen_tokens(row.values, reinterpret_cast<int64_t*>(out), count);
      return true;
    }
    int64_t done = 0;
#ifdef __x86_64__
    // Every processor with AVX2 has F16C, which Clang cannot ask for.
    if (from_ == DType::Float32 && to_ == DType::Float16 && __builtin_cpu_supports("avx2")) {
      done = narrow_to_half(row.values, out, count);
    }
#endif
    convert(row.values + 4 * done, from_, out + 2 * done, to_, count - done);
    return true;
  }

 private:
  DType from_;
  DType to_;
  int64_t items_;
};

class Cast final : public OwnTransform {
 public:
  Cast(std::string field, DType dtype) : OwnTransform(std::move(field)), dtype_(dtype) {}

  Call call() const override { return {"Cast", {{"", std::string(dtype_name(dtype_))}}}; }

  void attach(FieldPipeline& pipeline) const override {
    if (pipeline.field.kind == Kind::String)
      fail<TypeError>("{}: the field holds strings", describe());
    pipeline.add_cast(dtype_);
  }

 private:
  DType dtype_;
};

}  // namespace

void FieldPipeline::add_cast(DType dtype) {
  Link link{
      .step = std::make_shared<CastStep>(field, dtype), .result = field, .fusion = Fusion::Cast};
  if (std::exchange(link.result.dtype, dtype) != dtype) add(std::move(link));
}

TransformPtr cast(std::string field, DType dtype) {
  return std::make_shared<Cast>(std::move(field), dtype);
}

}  // namespace batchmill
