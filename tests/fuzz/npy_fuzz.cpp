#include "containers/numpy/header.h"
#include "fuzz_source.h"

namespace batchmill::fuzz {

bool try_input(Input input) try {
  const InputSource file(input);
  const numpy::Header header = numpy::read_header(file);
  const Type& type = header.type;
  if (type.kind == Type::Class::Unsupported) return true;
  require(header.address + product(header.shape) * type.size <= file.size());
  // Each leaf lies within its element.
  for (const std::vector<std::string>& members : member_paths(type)) {
    const Leaf leaf = leaf_of(type, members);
    int64_t end = leaf.offset + leaf.type.size;
    for (size_t i = 0; i < leaf.dims.size(); ++i) end += (leaf.dims[i] - 1) * leaf.steps[i];
    require(leaf.offset >= 0 && end <= type.size);
  }
  return true;
} catch (const Damage&) {
  return false;
}

}  // namespace batchmill::fuzz
