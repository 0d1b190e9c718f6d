#include "statistics/field_pass.h"

#include <algorithm>
#include <chrono>

#include "core/dtype.h"
#include "core/held_messages.h"
#include "core/host.h"
#include "core/labels.h"
#include "core/progress.h"
#include "core/text.h"
#include "dataset/claims.h"
#include "dataset/table.h"
#include "engine/scan.h"

namespace batchmill::stats {
namespace {

constexpr std::chrono::seconds kQuietTime{3};
constexpr int kMostThreads = 4096;

}  // namespace

Grouping::Grouping(const Dataset& dataset, const std::optional<std::string>& field)
    : rows_(dataset.size()) {
  if (!field) return;
  const Column& column = *dataset.table().column(*field);
  if (!holds_labels(column.field())) {
    fail<TypeError>("rows are grouped by a field with one label a row, but '{}' is {}", *field,
                    type_text(column.field()));
  }
  classes_.emplace(column);
}

FieldPass::FieldPass(const Dataset& dataset, const std::string& field, PassOptions options)
    : dataset_(Table::of({{field, dataset.table().column(field)}})),
      options_(std::move(options)),
      pipeline_{dataset.table().column(field), dataset.schema()[field]} {
  if (options_.memory < 1) fail<ValueError>("expected memory above 0, found {}", options_.memory);
  if (options_.threads && (*options_.threads < 1 || *options_.threads > kMostThreads)) {
    fail<ValueError>("expected threads from 1 to {}, found {}", kMostThreads, *options_.threads);
  }
  require_plausible_pass(*pipeline_.column);
  if (pipeline_.column->layout().named_integers) pipeline_.field.categories = nullptr;
  for (const TransformPtr& transform : std::exchange(options_.transforms, {})) {
    if (!transform) fail<ValueError>("expected a transform, found a null pointer");
    if (!dataset.schema().contains(transform->field())) {
      fail<KeyError>("{}: {}", transform->describe(),
                     unknown_name("field", transform->field(), dataset.schema().names()));
    }
    if (transform->field() != field) continue;
    // This only shows what the field becomes. The scan attaches it again, and gives its warnings.
    HeldMessages().collect([&] { pipeline_.attach(transform); });
    if (!pipeline_.draws.empty() || pipeline_.field.name != field) {
      fail<ValueError>("{}: statistics take no transform that is random or replaces its field",
                       transform->describe());
    }
    options_.transforms.push_back(transform);
  }
  const Field& result = pipeline_.field;
  if (result.kind == Kind::String || result.categories || is_complex(result.dtype)) {
    fail<TypeError>("{}: statistics need real numbers, but the field is {}", origin(),
                    type_text(result));
  }
  // It also keeps the sum of an index that a row repeats from wrapping around.
  if (result.kind == Kind::Sparse && result.dtype != DType::Float32) {
    options_.transforms.push_back(cast(field, DType::Float64));
    pipeline_.add_cast(DType::Float64);
  }
}

void FieldPass::reserve(int64_t count, int64_t bytes_each) {
  // A quarter stays for reading.
  const double needed =
      (static_cast<double>(count) * static_cast<double>(bytes_each) + reserved_) * 4 / 3;
  if (needed > static_cast<double>(options_.memory)) {
    fail<ValueError>(
        "{}: a memory budget of {} is too small: {} sets of figures need at least "
        "memory=\"{:.0f}MiB\"; raise it, or ask about fewer columns, categories or rows",
        origin(), bytes_text(options_.memory), count_text(count), needed / kMiB + 1);
  }
  reserved_ += count * bytes_each;
}

void FieldPass::run(const std::string& title,
                    const std::function<void(const Stretch&, Executor&)>& take) const {
  const int threads = options_.threads.value_or(usable_threads());
  const auto engine =
      start_scan(dataset_, {options_.transforms, options_.memory, reserved_, threads});
  Executor executor(threads);
  std::optional<Progress> progress;
  const auto start = std::chrono::steady_clock::now();
  int64_t done = 0;
  while (const std::optional<Engine::Delivery> delivery = engine->next()) {
    const Batch& batch = delivery->batch;
    engine->pass_on_warnings();
    take({done, batch.size(), batch.fields[0].second, threads}, executor);
    done += batch.size();
    if (progress) {
      progress->update(done, batch.size());
    } else if (options_.progress.value_or(std::chrono::steady_clock::now() - start > kQuietTime)) {
      progress.emplace(title, dataset_.size(), "rows").update(done, 0);
    }
  }
}

}  // namespace batchmill::stats
