#pragma once

#include <string_view>
#include <vector>

#include "chunked/type.h"

/// Element types as NumPy spells them. Sizes come from files, so these throw Damage for an element
/// of no bytes or of more than 16 MiB.
namespace batchmill {

/// From "<f4", "|S3", ">U7", "|V8", "<M8[ns]" or a number's name, such as "int32". A date or a
/// duration is its int64 count of units. Anything else is `Unsupported`, with `name` as its text.
Type numpy_type(std::string_view name);

/// Members that follow each other with no gaps. One with no name is padding.
Type record_type(std::vector<Type> members);

/// `dims` of `item`.
Type array_type(Type item, Shape dims);

}  // namespace batchmill
