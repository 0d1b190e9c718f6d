#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/stored_value.h"
#include "containers/node.h"

/// Values with their HDF5 form kept, so that they can be written again.
namespace batchmill::hdf5 {

/// Gives the value of the leaf at a path of compound members.
using LeafReader = std::function<StoredValue(const std::vector<std::string>&, const Leaf&)>;

/// The value of `shape` elements of a type, from those of its leaves, which are asked for in order.
StoredValue assemble(const Type& type, const Shape& shape, const LeafReader& read_leaf);

std::optional<StoredValue> read_attribute(const Node& node, const std::string& name);

/// The same for libhdf5's identifiers of an object and its file. Hold a Lock. Throws Damage.
std::optional<StoredValue> read_attribute_of(int64_t object, const std::string& name, int64_t file);

/// Reads all of a dataset through libhdf5, which is the way for one that has no rows.
StoredValue read_whole(const Node& node);

}  // namespace batchmill::hdf5
