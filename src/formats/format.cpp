#include "formats/format.h"

#include <algorithm>

#include "containers/hdf5/object.h"
#include "core/text.h"
#include "formats/archives/archive_formats.h"
#include "formats/cells/cell_formats.h"
#include "formats/tables/table_formats.h"

namespace batchmill {

Input Input::of(SourcePtr source, const OpenOptions& options) {
  Input input{source, std::string(std::min<int64_t>(source->size(), 512), '\0')};
  if (!input.head.empty()) source->read(0, std::as_writable_bytes(std::span(input.head)));
  if (hdf5::has_signature(*source)) {
    input.root = hdf5::open_root(std::move(source), options.allow_outside_links);
  }
  return input;
}

const Format* format_of(const Input& input) {
  // Plain HDF5 comes last, since the formats that are built on it match it too.
  for (const std::span<const Format> family :
       {cell_formats(), table_formats(), archive_formats()}) {
    for (const Format& format : family) {
      if (format.matches(input)) return &format;
    }
  }
  return nullptr;
}

void refuse_format(const Input& input) {
  if (input.head.empty()) fail<FormatError>("{}: the file is empty", input.source->name());
  fail<FormatError>("{}: not HDF5 or any other format that batchmill reads; it starts with \"{}\"",
                    input.source->name(), printable(std::string_view(input.head).substr(0, 24)));
}

}  // namespace batchmill
