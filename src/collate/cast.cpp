#include "collate/cast.h"

#include "batchmill/transform.h"
#include "collate/images/kernels.h"

namespace batchmill {
namespace {

class CastStep final : public Step {
 public:
  explicit CastStep(Field result) : result_(std::move(result)) {}

  Rows apply(const Picked& input, const BatchContext& context) const override {
    Rows out = rows_like(input, result_, context.memory);
    for (int64_t i = 0; i < input.size(); ++i) {
      const int64_t items = out.width * (result_.kind == Kind::Dense ? 1 : input.length(i));
      images::cast_items(input.at(i), input.rows->dtype, out.at(i), out.dtype, items);
    }
    return out;
  }

 private:
  Field result_;
};

class Cast final : public Transform {
 public:
  Cast(std::string field, DType dtype) : Transform(std::move(field)), dtype_(dtype) {}

  std::string describe() const override {
    return fmt::format("Cast('{}', '{}')", field(), dtype_name(dtype_));
  }

  void attach(FieldPipeline& pipeline) const override {
    Field result = pipeline.field();
    if (result.kind == Kind::String) fail<TypeError>("{}: the field holds strings", describe());
    if (std::exchange(result.dtype, dtype_) == dtype_) return;
    if (!pipeline.steps.empty()) {
      if (const auto fused = pipeline.steps.back()->with_cast(dtype_)) {
        pipeline.drop_last();
        return pipeline.add(fused, result);
      }
    }
    pipeline.add(std::make_shared<CastStep>(result), result);
  }

 private:
  DType dtype_;
};

}  // namespace

bool is_cast(const Step& step) { return dynamic_cast<const CastStep*>(&step) != nullptr; }

TransformPtr cast(std::string field, DType dtype) {
  return std::make_shared<Cast>(std::move(field), dtype);
}

}  // namespace batchmill
