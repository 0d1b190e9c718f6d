#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>

#include "batchmill/loader.h"
#include "command.h"
#include "core/dtype.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/text.h"
#include "opening.h"

namespace batchmill::cli {
namespace {

// The mean entropy of the labels in each batch, in bits.
double mean_entropy(std::span<const int64_t> labels, const std::vector<int64_t>& batch_sizes) {
  double sum = 0;
  for (const int64_t size : batch_sizes) {
    std::map<int64_t, double> shares;
    for (const int64_t label : labels.first(size)) shares[label] += 1 / static_cast<double>(size);
    for (const auto& [label, part] : shares) sum -= part * std::log2(part);
    labels = labels.subspan(size);
  }
  return sum / static_cast<double>(std::max<size_t>(1, batch_sizes.size()));
}

// getrusage would report the parent's peak, if that was larger when it started this process.
int64_t peak_memory() {
  std::ifstream status("/proc/self/status");
  int64_t kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib * kKiB;
}

void print(const Json& result) {
  std::vector<std::vector<std::string>> rows{
      {"rows/s", count_text(std::llround(result["rows_per_second"].get<double>())) +
                     " over one whole epoch, from opening the files to the last batch"},
      {"rows",
       fmt::format("{} in {:.2f} s", count_text(result["rows"]), result["seconds"].get<double>())},
      {"first batch", fmt::format("{:.3f} s", result["first_batch_seconds"].get<double>())},
      {"peak memory", bytes_text(result["peak_memory_bytes"])}};
  if (!result["decoded_per_used"].is_null()) {
    rows.push_back({"bytes decoded per byte used",
                    fmt::format("{:.2f}", result["decoded_per_used"].get<double>())});
  }
  if (result.contains("label_entropy")) {
    rows.push_back({"label entropy", fmt::format("{:.2f} bits, {:.1f}% of a uniform shuffle's",
                                                 result["label_entropy"].get<double>(),
                                                 100 * result["entropy_ratio"].get<double>())});
  }
  print_table(rows);
}

class Bench final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return opening_.arguments(
        {{"-b,--batch-size", "Rows in a batch", &batch_size_},
         {"-m,--memory", "The memory budget", &memory_},
         {"-t,--threads", "Threads; 0 is this process's share of the cores", &threads_},
         {"--shuffle", "auto, exact or off", &shuffle_},
         {"--sparse", "dense or csr", &sparse_},
         {"--label", "Compare this field's entropy in a batch with a uniform shuffle's", &label_}});
  }

  int run(bool as_json) override {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    const auto elapsed = [&] {
      return std::chrono::duration<double>(Clock::now() - start).count();
    };
    Loader loader(dataset(), loader_options());
    double first_batch = 0;
    std::vector<int64_t> labels;
    std::vector<int64_t> sizes;
    // A bar's own rate would start after the opening, and so differ from the result.
    std::optional<Progress> progress(std::in_place, "batches", loader.size(), "");
    int64_t batches = 0;
    for (const Batch& batch : loader.epoch()) {
      progress->update(++batches, batch.size());
      if (first_batch == 0) first_batch = elapsed();
      if (label_.empty()) continue;
      const Array& codes = batch.array(label_);
      sizes.push_back(batch.size());
      labels.resize(labels.size() + batch.size());
      convert(codes.data.get(), codes.dtype,
              reinterpret_cast<std::byte*>(&*(labels.end() - batch.size())), DType::Int64,
              batch.size());
    }
    const double seconds = elapsed();
    progress.reset();
    const Stats stats = loader.stats();
    Json result{{"rows", stats.rows},
                {"batches", stats.batches},
                {"seconds", seconds},
                {"rows_per_second", static_cast<double>(stats.rows) / seconds},
                {"first_batch_seconds", first_batch},
                {"peak_memory_bytes", peak_memory()},
                {"bytes_read", stats.bytes_read},
                {"decoded_per_used", nullptr}};
    if (stats.bytes_used > 0) {
      result["decoded_per_used"] =
          static_cast<double>(stats.bytes_decoded) / static_cast<double>(stats.bytes_used);
    }
    if (!label_.empty()) {
      const double entropy = mean_entropy(labels, sizes);
      Random(0).shuffle(labels);
      const double uniform = mean_entropy(labels, sizes);
      result["label_entropy"] = entropy;
      result["entropy_ratio"] = uniform > 1e-9 ? entropy / uniform : 1.0;
    }
    as_json ? print_json(result) : print(result);
    return 0;
  }

 private:
  Dataset dataset() const {
    OpenOptions options = opening_.options();
    if (options.fields && !label_.empty()) options.fields->push_back(label_);
    Dataset opened = open(opening_.sources(), options);
    if (label_.empty()) return opened;
    const Field& field = opened.schema()[label_];
    if (field.kind != Kind::Dense || product(field.shape) != 1 || field.dtype > DType::UInt64) {
      fail<ValueError>("--label needs a categorical or integer field, but '{}' is {}", label_,
                       type_text(field));
    }
    return opened;
  }

  LoaderOptions loader_options() const {
    LoaderOptions options{.batch_size = at_least("--batch-size", batch_size_, 1),
                          .memory = byte_size("--memory", memory_),
                          .shard = Shard::Off};
    options.shuffle = choice<Shuffle>(
        "--shuffle", shuffle_,
        {{"auto", Shuffle::Auto}, {"exact", Shuffle::Exact}, {"off", Shuffle::Off}});
    options.sparse = choice<SparseOutput>(
        "--sparse", sparse_, {{"dense", SparseOutput::Dense}, {"csr", SparseOutput::Csr}});
    if (at_least("--threads", threads_, 0) != 0)
      options.threads = static_cast<int>(std::min<int64_t>(threads_, INT32_MAX));
    return options;
  }

  Opening opening_;
  int64_t batch_size_ = 256;
  int64_t threads_ = 0;
  std::string memory_ = "2GiB";
  std::string shuffle_ = "auto";
  std::string sparse_ = "dense";
  std::string label_;
};

const Registration bench_command("bench", "Time one shuffled epoch", std::make_unique<Bench>());

}  // namespace
}  // namespace batchmill::cli
