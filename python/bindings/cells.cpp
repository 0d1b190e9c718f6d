#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include <algorithm>

#include "bindings.h"
#include "dataset/adapted_columns.h"
#include "dataset/foreign_entries.h"
#include "dataset/memory_columns.h"
#include "dataset/table.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/gene_table.h"
#include "formats/cells/names.h"

namespace batchmill::python {
namespace {

void bind_cell_options(nb::module_& module) {
  nb::enum_<GeneJoin>(module, "GeneJoin")
      .value("SAME", GeneJoin::Same)
      .value("INNER", GeneJoin::Inner)
      .value("OUTER", GeneJoin::Outer);
  nb::enum_<DuplicateGenes>(module, "DuplicateGenes")
      .value("ERROR", DuplicateGenes::Error)
      .value("FIRST", DuplicateGenes::First)
      .value("SUM", DuplicateGenes::Sum);
  nb::enum_<ObsJoin>(module, "ObsJoin")
      .value("INNER", ObsJoin::Inner)
      .value("OUTER", ObsJoin::Outer);
  nb::enum_<TotalOver>(module, "TotalOver")
      .value("SELECTED", TotalOver::Selected)
      .value("ALL", TotalOver::All)
      .value("MODALITY", TotalOver::Modality);
  nb::class_<CellOptions>(module, "CellOptions")
      .def(nb::init())
      .def_rw("genes", &CellOptions::genes)
      .def_rw("gene_column", &CellOptions::gene_column)
      .def_rw("duplicate_genes", &CellOptions::duplicate_genes)
      .def_rw("gene_mask", &CellOptions::gene_mask)
      .def_rw("join_obs", &CellOptions::join_obs)
      .def_rw("source_field", &CellOptions::source_field)
      .def_rw("modality", &CellOptions::modality)
      .def_rw("genome", &CellOptions::genome);
}

// The parts from which Python puts together an AnnData object's dataset.
struct CellColumn {
  ColumnPtr column;
};

// `make` gives the name of the index and the columns. It is called on any thread.
GeneTable gene_table_from(nb::handle make) {
  return [make = share(make)] {
    const Locked locked;
    const auto [index_name, columns] =
        nb::cast<std::pair<std::string, std::vector<std::pair<std::string, CellColumn>>>>(
            nb::handle(make.get())());
    Table table = cells::gene_table({}, index_name);
    for (const auto& [name, one] : columns) table.columns.push_back({name, one.column});
    return table;
  };
}

CellColumn pick_genes(const CellColumn& self, nb::handle positions, const CellColumn& genes) {
  const Names names = cells::read_names(*genes.column);
  const std::vector<int64_t> picked = integers_from(positions);
  std::vector<std::int32_t> map(product(self.column->field().shape), -1);
  for (size_t i = 0; i < names->size(); ++i) map.at(picked.at(i)) = static_cast<std::int32_t>(i);
  return {without_foreign(self.column, std::make_shared<const std::vector<std::int32_t>>(map),
                          names, {.outside_view = true})};
}

void bind_columns(nb::module_& module) {
  nb::class_<CellColumn>(module, "CellColumn")
      .def_static("of_value",
                  [](nb::handle value, const std::string& origin) {
                    return CellColumn{memory_column(value_from(value), origin)};
                  })
      .def_static("of_field",
                  [](const Dataset& dataset, const std::string& name) {
                    return CellColumn{dataset.table().column(name)};
                  })
      .def("with_categories",
           [](const CellColumn& self, std::vector<Label> categories, bool ordered) {
             return CellColumn{categorical_column(self.column, std::move(categories), ordered)};
           })
      .def("with_mask",
           [](const CellColumn& self, const CellColumn& mask) {
             return CellColumn{nullable_column(self.column, mask.column)};
           })
      .def("with_genes",
           [](const CellColumn& self, const CellColumn& genes, nb::handle var) {
             return CellColumn{cells::with_names(self.column, cells::read_names(*genes.column),
                                                 gene_table_from(var))};
           })
      .def("as_index",
           [](const CellColumn& self, const std::string& name) {
             return CellColumn{cells::index_named(self.column, name)};
           })
      .def("pick_genes", pick_genes);
  module.def("dataset_of", [](const std::vector<std::pair<std::string, CellColumn>>& fields) {
    std::vector<NamedColumn> columns;
    columns.reserve(fields.size());
    for (const auto& [name, field] : fields) columns.push_back({name, field.column});
    return Dataset(Table::of(std::move(columns)));
  });
}

// The entry may be opened later, and on a thread that does not hold the GIL.
cells::Entry made_entry(const std::string& field, nb::handle make, const std::string& origin) {
  return cells::field_entry(field, [make = share(make), origin] {
    const Locked locked;
    try {
      return nb::cast<CellColumn>(nb::handle(make.get())(origin)).column;
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      throw TypeError(nb::str(error.value()).c_str());
    }
  });
}

// Each object is its name, a dict from its fields to functions that make their columns, given the
// name by which errors call them, and the fields that are selected only by their own names.
Dataset from_objects(
    const std::vector<std::tuple<std::string, nb::dict, std::vector<std::string>>>& objects,
    const OpenOptions& options) {
  std::vector<Table> tables;
  std::vector<std::string> names;
  for (const auto& [name, makers, unlisted] : objects) {
    cells::Entries entries;
    for (const char* group : {"obs", "obsm", "layers", "raw"}) {
      entries.push_back(cells::group_entry(group, [] { return cells::Entries{}; }));
    }
    for (const auto& [key, make] : makers) {
      const auto field = nb::cast<std::string>(key);
      entries.push_back(made_entry(field, make, fmt::format("{}: {}", name, field)));
      entries.back().listed = std::ranges::find(unlisted, field) == unlisted.end();
    }
    tables.push_back(cells::select_entries(entries, options, name, cells::IfNone::CellNames));
    names.push_back(name);
  }
  return without_gil([&] { return Dataset(unite_tables(std::move(tables), names, options)); });
}

const Area cell_options_area(bind_cell_options, true);

const Area cells_area([](nb::module_& module) {
  bind_columns(module);
  module.attr("GENES_ENTRY") = std::string(cells::kGenes);
  module.def("from_objects", from_objects);
  module.def("join_cells", join_cells, WithoutGil());
  module.def("normalize_total", normalize_total);
  module.def("log_one_plus", log_one_plus);
});

}  // namespace
}  // namespace batchmill::python
