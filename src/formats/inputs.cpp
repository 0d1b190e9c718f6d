#include "formats/inputs.h"

#include "core/host.h"
#include "io/sources.h"

namespace batchmill {

void visit_inputs(const std::vector<Source>& sources, const OpenOptions& options,
                  const std::function<void(const Input&, const Format&)>& visit,
                  const std::function<void(const Input&)>& visit_empty) {
  if (sources.empty()) fail<ValueError>("expected at least one file to open");
  for (const Source& source : sources) {
    const auto* pattern = std::get_if<std::string>(&source);
    if (!pattern && !std::get<SourcePtr>(source)) fail<ValueError>("a source is a null pointer");
    bool any = false;
    for (const FoundFile& file :
         pattern ? find_files(*pattern) : std::vector{FoundFile{std::get<SourcePtr>(source)}}) {
      check_interrupt();
      const Input input = Input::of(file.source, options);
      const Format* format = format_of(input);
      if (!format && file.incidental) continue;
      if (!format && !(input.head.empty() && visit_empty)) refuse_format(input);
      any = true;
      format ? visit(input, *format) : visit_empty(input);
    }
    if (!any && pattern)
      fail<FileNotFoundError>("{}: no file there is of a known format", *pattern);
  }
}

}  // namespace batchmill
