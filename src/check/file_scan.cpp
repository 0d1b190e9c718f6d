#include "check/file_scan.h"

#include <algorithm>

#include "check/array_scan.h"
#include "containers/hdf5/object.h"
#include "containers/hdf5/whole_value.h"
#include "core/host.h"
#include "formats/tables/walk.h"

namespace batchmill::checking {
namespace {

// Fewer threads run where chunks are so large that all of them would hold more than this.
constexpr int64_t kMemory = kGiB;
constexpr size_t kPiecesPerThread = 32;

// Reads pieces in waves. Those of one wave run at once, and are then reported in order, so the
// report does not depend on timing.
class Waves {
 public:
  Waves(const ScanSettings& settings, Findings& findings)
      : settings_(settings), findings_(findings) {}

  // `done` is the part of the whole work that is done when this piece is.
  void add(const std::shared_ptr<ArrayScan>& scan, int64_t piece, double done) {
    wave_.push_back({scan, piece});
    done_ = done;
    if (wave_.size() >= kPiecesPerThread * settings_.threads) run();
  }

  void run() {
    ReadJob job(heap());
    int64_t threads = settings_.threads;
    for (Item& item : wave_) {
      threads = std::clamp<int64_t>(kMemory / item.scan->piece_memory(), 1, threads);
      job.add(
          [&](Scratch& scratch) { item.result = item.scan->read(item.piece, *pool_, scratch); });
    }
    job.run(static_cast<int>(threads));
    for (const Item& item : wave_) {
      item.scan->report(item.piece, item.result, findings_);
      bytes_ += item.result.bytes;
    }
    wave_.clear();
    settings_.on_progress(done_);
  }

  int64_t bytes() const { return bytes_; }

 private:
  struct Item {
    std::shared_ptr<ArrayScan> scan;
    int64_t piece;
    PieceResult result;
  };

  const ScanSettings& settings_;
  Findings& findings_;
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>(4 * kMiB * settings_.threads);
  std::vector<Item> wave_;
  double done_ = 0;
  int64_t bytes_ = 0;
};

// A guess at the work that an array takes. One that cannot be opened is reported later.
double weight_of(const Node& node) {
  try {
    const auto array = node.array();
    return 1 + static_cast<double>(product(array->shape) * array->type.size);
  } catch (const Error&) {
    return 1;
  }
}

bool has_plain_leaves(const Type& type) {
  using Class = Type::Class;
  return type.kind != Class::Unsupported && type.kind != Class::Sequence &&
         std::ranges::all_of(type.parts, has_plain_leaves);
}

// Null if nothing of the array is left to read.
std::shared_ptr<ArrayScan> start_scan(const Node& node, Structure& structure, Findings& findings) {
  Role role{.field = node.path()};
  try {
    role = structure.role_of(node);
  } catch (const Error& error) {
    findings.problem(role.field, error.what());
  }
  try {
    const auto array = node.array();
    if (array->is_null || product(array->shape) == 0) return nullptr;
    if (!array->shape.empty()) return std::make_shared<ArrayScan>(node, role, findings);
    // A scalar has no column, and only HDF5 has another way to read one.
    if (dynamic_cast<const hdf5::Object*>(&node.object()) && has_plain_leaves(array->type))
      hdf5::read_whole(node);
  } catch (const Error& error) {
    findings.problem(role.field, error.what());
  }
  return nullptr;
}

}  // namespace

std::vector<Node> list_arrays(const Node& root,
                              const std::function<bool(const std::string&)>& wanted,
                              Findings& findings) {
  std::vector<Node> arrays;
  std::set<std::string> seen;
  try {
    walk_arrays(
        root,
        [&](const Node& node) {
          if (wanted(node.path()) && seen.insert(node.identity()).second) arrays.push_back(node);
        },
        [&](const std::string& path, const FormatError& error) {
          if (wanted(path)) findings.problem(path, error.what());
        });
  } catch (const Error& error) {
    findings.problem("", fmt::format("{}; what comes after it is not checked", error.what()));
  }
  return arrays;
}

int64_t scan_arrays(const Node& root, const std::vector<Node>& arrays, const ScanSettings& settings,
                    Findings& findings) {
  std::vector<double> ends{0};
  for (const Node& node : arrays) ends.push_back(ends.back() + weight_of(node));
  Structure structure(root, settings.single_cell, findings);
  // What is found in metadata comes before a wave's results, wherever the wave happens to end. The
  // caller sorts the findings of a file by field to undo that.
  Waves waves(settings, findings);
  for (size_t i = 0; i < arrays.size(); ++i) {
    check_interrupt();
    const std::shared_ptr<ArrayScan> scan = start_scan(arrays[i], structure, findings);
    for (int64_t piece = 0; scan && piece < scan->pieces(); ++piece) {
      const double part = static_cast<double>(piece + 1) / static_cast<double>(scan->pieces());
      waves.add(scan, piece, (ends[i] + part * (ends[i + 1] - ends[i])) / ends.back());
    }
  }
  waves.run();
  return waves.bytes();
}

}  // namespace batchmill::checking
