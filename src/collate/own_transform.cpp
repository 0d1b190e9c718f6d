#include "collate/own_transform.h"

#include "core/mapped.h"
#include "core/text.h"

namespace batchmill {
namespace {

struct Spelling {
  std::string operator()(bool value) const { return value ? "True" : "False"; }
  std::string operator()(const std::string& text) const { return "'" + text + "'"; }
  std::string operator()(const std::vector<double>& figures) const {
    return "(" + join(mapped(figures, *this), ", ", 8) + ")";
  }
  template <class Number>
  std::string operator()(Number number) const {
    return fmt::format("{}", number);
  }
};

}  // namespace

std::string OwnTransform::describe() const {
  const Call own = call();
  std::vector<std::string> texts{Spelling{}(field())};
  for (const auto& [name, value] : own.arguments) {
    texts.push_back(
        fmt::format("{}{}{}", name, name.empty() ? "" : "=", std::visit(Spelling{}, value)));
  }
  return fmt::format("{}({})", own.kind, join(texts));
}

}  // namespace batchmill
