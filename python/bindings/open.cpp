#include <nanobind/stl/variant.h>

#include "batchmill/inspect.h"
#include "bindings.h"
#include "core/base.h"

namespace batchmill::python {
namespace {

using Form = RaggedParts::Form;

void bind_open_options(nb::module_& module) {
  nb::class_<Slice>(module, "Slice")
      .def(nb::init<std::optional<int64_t>, std::optional<int64_t>, int64_t>(),
           nb::arg("start").none(), nb::arg("stop").none(), nb::arg("step"));
  nb::enum_<Form>(module, "RaggedForm")
      .value("Offsets", Form::Offsets)
      .value("Starts", Form::Starts)
      .value("Ends", Form::Ends)
      .value("Lengths", Form::Lengths)
      .value("Padded", Form::Padded);
  nb::enum_<EpisodeEdges::Form>(module, "EpisodeForm")
      .value("ENDS", EpisodeEdges::Form::Ends)
      .value("STARTS", EpisodeEdges::Form::Starts)
      .value("IDS", EpisodeEdges::Form::Ids)
      .value("DONE", EpisodeEdges::Form::Done);
  nb::enum_<UnequalLengths>(module, "UnequalLengths")
      .value("ERROR", UnequalLengths::Error)
      .value("SHORTEST", UnequalLengths::Shortest);
  nb::enum_<UnseenLabel>(module, "UnseenLabel")
      .value("ERROR", UnseenLabel::Error)
      .value("MISSING", UnseenLabel::Missing);
  nb::class_<SourceOptions>(module, "SourceOptions")
      .def(nb::init())
      .def_rw("gene_column", &SourceOptions::gene_column)
      .def_rw("modality", &SourceOptions::modality)
      .def_rw("genome", &SourceOptions::genome)
      .def_rw("rename", &SourceOptions::rename);
  nb::class_<OpenOptions>(module, "OpenOptions")
      .def(nb::init())
      .def_rw("fields", &OpenOptions::fields)
      .def_rw("cells", &OpenOptions::cells)
      .def_rw("split", &OpenOptions::split)
      .def_rw("allow_outside_links", &OpenOptions::allow_outside_links)
      .def_rw("requester_pays", &OpenOptions::requester_pays)
      .def_rw("disk_cache", &OpenOptions::disk_cache)
      .def("set_dtype",
           [](OpenOptions& self, const std::string& name) { self.dtype = parse_dtype(name); })
      .def_rw("header_bytes", &OpenOptions::header_bytes)
      .def_rw("sequence_length", &OpenOptions::sequence_length)
      .def_rw("separator", &OpenOptions::separator)
      .def_rw("like", &OpenOptions::like)
      .def_rw("unseen", &OpenOptions::unseen)
      .def("add_source", [](OpenOptions& self, size_t place,
                            const SourceOptions& own) { self.per_source[place] = own; })
      .def_rw("group", &OpenOptions::group)
      .def_rw("groups", &OpenOptions::groups)
      .def_rw("lengths", &OpenOptions::lengths)
      .def("set_episodes",
           [](OpenOptions& self, EpisodeEdges::Form form, const std::vector<std::string>& paths) {
             self.episodes = {form, paths};
           })
      .def_rw("episode_field", &OpenOptions::episode_field)
      .def_rw("attribute_fields", &OpenOptions::attribute_fields)
      .def_rw("row_axis", &OpenOptions::row_axis, nb::arg("axis").none())
      .def(
          "add_row_axis",
          [](OpenOptions& self, const std::string& name, RowAxis axis) {
            self.row_axes[name] = axis;
          },
          nb::arg("name"), nb::arg("axis").none())
      .def_rw("mask_and_scale", &OpenOptions::mask_and_scale)
      .def("add_ragged",
           [](OpenOptions& self, const std::string& name, const std::string& values,
              const std::string& bounds, Form form) { self.ragged[name] = {values, bounds, form}; })
      .def("add_slices", [](OpenOptions& self, const std::string& name,
                            const std::vector<AxisSlice>& axes) { self.slices[name] = axes; });
}

void bind_opening(nb::module_& module) {
  module.def("open", [](const nb::list& given, const OpenOptions& options) {
    const std::vector<Source> sources = sources_from(given);
    return without_gil([&] { return open(sources, options); });
  });
  module.def("open_splits", [](const std::vector<std::pair<std::string, nb::list>>& given,
                               const OpenOptions& options) {
    std::vector<std::pair<std::string, std::vector<Source>>> splits;
    splits.reserve(given.size());
    for (const auto& [name, sources] : given) splits.emplace_back(name, sources_from(sources));
    return without_gil([&] { return open_splits(splits, options); });
  });
}

void bind_inspecting(nb::module_& module) {
  module.def("inspect", [](const nb::list& given, const OpenOptions& options) {
    const std::vector<Source> sources = sources_from(given);
    nb::list items;
    for (const FileContents& file : without_gil([&] { return inspect(sources, options); })) {
      for (const StoredItem& one : file.items) {
        items.append(
            nb::make_tuple(file.name, one.path, one.shape, one.type, one.storage, one.problem));
      }
    }
    return items;
  });
  module.def("attributes",
             [](const nb::list& given, const std::string& path, const OpenOptions& options) {
               const std::vector<Source> sources = sources_from(given);
               if (sources.size() != 1) {
                 fail<ValueError>("expected one file, found {}", sources.size());
               }
               std::vector<std::pair<std::string, nb::object>> values;
               for (const auto& [name, value] :
                    without_gil([&] { return attributes(sources[0], path, options); })) {
                 values.emplace_back(name, to_python(value));
               }
               return values;
             });
}

const Area open_options_area(bind_open_options, true);
const Area opening_area(bind_opening);
const Area inspecting_area(bind_inspecting);

}  // namespace
}  // namespace batchmill::python
