#pragma once

#include <memory>
#include <string>
#include <utility>

#include "batchmill/array.h"

namespace batchmill {

struct FieldPipeline;

/// A change to one field, made on the loader's threads while a batch is gathered.
class Transform {
 public:
  explicit Transform(std::string field) : field_(std::move(field)) {}
  virtual ~Transform() = default;

  const std::string& field() const { return field_; }

  /// The transform with all its arguments, as Python would write the call.
  virtual std::string describe() const = 0;

  /// For batchmill's own use: checks the field as earlier transforms left it, and adds the work.
  virtual void attach(FieldPipeline& pipeline) const = 0;

 private:
  std::string field_;
};

using TransformPtr = std::shared_ptr<const Transform>;

/// Changes the dtype as NumPy's `astype` does, except that a float outside an integer type's range
/// saturates and NaN becomes 0. A sparse field is cast before it is densified.
TransformPtr cast(std::string field, DType dtype);

}  // namespace batchmill
