#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "batchmill/transform.h"
#include "core/base.h"

namespace batchmill {

/// A transform's kind and arguments, but for its field. Saved states hash them, so what a released
/// transform gives must never change: a new argument is left out while it has its default.
struct Call {
  /// A string is a name that the user gave, or the keyword of a choice.
  using Value = std::variant<bool, int64_t, uint64_t, double, std::string, std::vector<double>>;
  struct Argument {
    /// Empty for one that goes by position.
    std::string_view name;
    Value value;
  };

  std::string_view kind;
  std::vector<Argument> arguments;

  void add(std::string_view name, Value value) {
    // GCC 12 warns falsely where a whole Argument is moved.
    Argument& added = arguments.emplace_back();
    added.name = name;
    added.value = std::move(value);
  }
};

/// The base of batchmill's transforms. A state knows any other by what it says in `describe`.
class OwnTransform : public Transform {
 public:
  using Transform::Transform;

  virtual Call call() const = 0;

  /// For messages, so long lists are cut short.
  std::string describe() const final;
};

}  // namespace batchmill
