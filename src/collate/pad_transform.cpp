#include "batchmill/sequences.h"
#include "collate/own_transform.h"
#include "collate/pipeline.h"

namespace batchmill {
namespace {

class Pad final : public OwnTransform {
 public:
  Pad(std::string field, Padding padding)
      : OwnTransform(std::move(field)), padding_(std::move(padding)) {}

  Call call() const override {
    Call call{"Pad", {}};
    if (padding_.value) std::visit([&](auto value) { call.add("", value); }, *padding_.value);
    if (padding_.side) call.add("side", padding_.side == Side::Left ? "left" : "right");
    if (padding_.multiple != 1) call.add("multiple", padding_.multiple);
    if (padding_.mask) call.add("mask", *padding_.mask);
    if (padding_.labels) call.add("labels", *padding_.labels);
    return call;
  }

  void attach(FieldPipeline& pipeline) const override {
    if (pipeline.field.kind != Kind::Ragged) {
      fail<TypeError>("{}: expected a ragged field, found {}", describe(),
                      type_text(pipeline.field));
    }
    if (pipeline.padding) fail<ValueError>("{}: the field has a Pad already", describe());
    pipeline.padding = padding_;
  }

 private:
  Padding padding_;
};

}  // namespace

TransformPtr pad(std::string field, Padding padding) {
  constexpr int64_t kMostMultiple = int64_t{1} << 20;
  if (padding.multiple < 1 || padding.multiple > kMostMultiple) {
    fail<ValueError>("Pad: expected a multiple from 1 to {}, found {}", kMostMultiple,
                     padding.multiple);
  }
  return std::make_shared<Pad>(std::move(field), std::move(padding));
}

}  // namespace batchmill
