#include "batchmill/sequences.h"
#include "collate/pipeline.h"

namespace batchmill {
namespace {

class Pad final : public Transform {
 public:
  Pad(std::string field, Padding padding)
      : Transform(std::move(field)), padding_(std::move(padding)) {}

  std::string describe() const override {
    std::string text = fmt::format("Pad('{}'", field());
    if (padding_.value) {
      text += std::visit([](auto value) { return fmt::format(", {}", value); }, *padding_.value);
    }
    if (padding_.side) text += padding_.side == Side::Left ? ", side='left'" : ", side='right'";
    if (padding_.multiple != 1) text += fmt::format(", multiple={}", padding_.multiple);
    if (padding_.mask) text += fmt::format(", mask='{}'", *padding_.mask);
    if (padding_.labels) text += fmt::format(", labels='{}'", *padding_.labels);
    return text + ")";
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
