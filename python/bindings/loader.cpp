#include "batchmill/loader.h"

#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "cache/folder.h"
#include "engine/loader_state.h"
#include "interruption.h"
#include "map.h"

namespace batchmill::python {
namespace {

using std::int64_t;

// Takes the result of a call into a sampler's code. It is null at the end of an iterator.
nb::object sampled(PyObject* result) {
  if (!PyErr_Occurred()) return nb::steal(result);
  try {
    throw nb::python_error();
  } catch (const nb::python_error& error) {
    note_if_interruption(error);
    throw;
  }
}

// `start(epoch)` gives a Python iterator over int64 arrays.
void set_sampler(LoaderOptions& options, const nb::callable& start) {
  options.sampler = [start = share(start)](int64_t epoch) -> RowLists {
    const Locked locked;
    const nb::object iterator =
        sampled(PyObject_CallFunctionObjArgs(start.get(), nb::int_(epoch).ptr(), nullptr));
    return [lists = share(iterator)]() -> std::optional<std::vector<int64_t>> {
      const Locked again;
      const nb::object rows = sampled(PyIter_Next(lists.get()));
      return rows.is_valid() ? std::optional(integers_from(rows)) : std::nullopt;
    };
  };
}

void bind_loader_options(nb::module_& module) {
  nb::enum_<Shuffle>(module, "Shuffle")
      .value("OFF", Shuffle::Off)
      .value("AUTO", Shuffle::Auto)
      .value("EXACT", Shuffle::Exact);
  nb::enum_<Shard>(module, "Shard")
      .value("EVEN", Shard::Even)
      .value("UNEVEN", Shard::Uneven)
      .value("OFF", Shard::Off);
  nb::enum_<SparseOutput>(module, "SparseOutput")
      .value("DENSE", SparseOutput::Dense)
      .value("CSR", SparseOutput::Csr);
  nb::class_<BlockShuffle>(module, "BlockShuffle").def(nb::init<int64_t, int64_t>());
  nb::class_<DiskCache>(module, "DiskCache")
      .def(nb::init<std::string, std::optional<int64_t>>(), nb::arg("folder"),
           nb::arg("size").none())
      .def("check",
           [](const DiskCache& self) { cache::CacheFolder::check(self.folder, self.size); });
  const nb::class_<Transform> transform(module, "Transform");

  nb::class_<LoaderOptions>(module, "LoaderOptions")
      .def(nb::init())
      .def_rw("batch_size", &LoaderOptions::batch_size)
      .def_rw("shuffle", &LoaderOptions::shuffle)
      .def_rw("seed", &LoaderOptions::seed)
      .def_rw("drop_last", &LoaderOptions::drop_last)
      .def_rw("balance", &LoaderOptions::balance)
      .def_rw("also_balance", &LoaderOptions::also_balance)
      .def_rw("epoch_rows", &LoaderOptions::epoch_rows)
      .def_rw("transforms", &LoaderOptions::transforms)
      .def_rw("row_field", &LoaderOptions::row_field)
      .def_rw("sparse", &LoaderOptions::sparse)
      .def_rw("memory", &LoaderOptions::memory)
      .def_rw("cache", &LoaderOptions::cache)
      .def_rw("disk_cache", &LoaderOptions::disk_cache)
      .def_rw("threads", &LoaderOptions::threads)
      .def_rw("shard", &LoaderOptions::shard)
      .def_rw("rank", &LoaderOptions::rank)
      .def_rw("world_size", &LoaderOptions::world_size)
      .def_rw("progress", &LoaderOptions::progress)
      .def("set_sampler", set_sampler)
      .def("set_weights", [](LoaderOptions& self, nb::handle weights) {
        self.weights.emplace();
        self.borrowed_weights = array_from(weights);
      });
}

nb::dict stats_of(const Loader& loader) {
  const Stats stats = loader.stats();
  nb::dict out;
  out["batches"] = stats.batches;
  out["rows"] = stats.rows;
  out["rows_dropped"] = stats.rows_dropped;
  out["rows_repeated"] = stats.rows_repeated;
  out["rows_truncated"] = stats.rows_truncated;
  out["bytes_read"] = stats.bytes_read;
  out["bytes_decoded"] = stats.bytes_decoded;
  out["bytes_used"] = stats.bytes_used;
  return out;
}

void bind_loader(nb::module_& module) {
  nb::class_<Bookmark>(module, "Bookmark")
      .def(nb::init())
      .def("set_epoch", &Bookmark::set_epoch)
      .def("load", [](Bookmark& self, const std::string& state) { self.load(state); })
      .def("start", &Bookmark::start)
      .def("is_running", [](const Bookmark& self) { return self.running() != nullptr; })
      .def("abandon_unless_in", [](const Bookmark& self, int64_t epoch) {
        const auto cursor = self.running();
        if (cursor && cursor->position.epoch != epoch) cursor->running = false;
      });
  nb::class_<Epoch>(module, "Epoch")
      .def("start", &Epoch::start, WithoutGil())
      .def("accept", &Epoch::accept)
      .def("offer", [](Epoch& self) -> nb::object {
        const std::optional<Batch> batch = without_gil([&] { return self.offer(); });
        if (!batch) return nb::none();
        const nb::handle mapped = mapped_result(*batch);
        return mapped.is_valid() ? nb::borrow(mapped) : to_python(*batch);
      });
  nb::class_<Loader>(module, "Loader")
      .def(nb::init<Dataset, LoaderOptions, std::shared_ptr<Bookmark>>(), WithoutGil())
      .def_static("check", Loader::check, WithoutGil())
      .def("epoch", &Loader::share_of_epoch)
      .def("size", &Loader::size, WithoutGil())
      .def("preview", &Loader::preview, WithoutGil())
      .def("save_state", &Loader::save_state, WithoutGil())
      .def(
          "load_state", [](Loader& self, const std::string& state) { self.load_state(state); },
          WithoutGil())
      .def("explain", &Loader::explain, WithoutGil())
      .def("stats", stats_of);
  module.def("parse_bytes", [](const std::string& text) { return parse_bytes(text); });
  module.def("cast", [](std::string field, const std::string& dtype) {
    return cast(std::move(field), parse_dtype(dtype));
  });
}

const Area loader_options_area(bind_loader_options, true);
const Area loader_area(bind_loader);

}  // namespace
}  // namespace batchmill::python
