#include "engine/options.h"

#include "cache/folder.h"
#include "core/base.h"
#include "core/labels.h"
#include "core/text.h"
#include "engine/ranks.h"
#include "plan/mixture.h"
#include "plan/plan.h"
#include "plan/row_groups.h"
#include "plan/row_weights.h"

namespace batchmill {
namespace {

// Keeps products of sizes and counts inside 64 bits.
constexpr int64_t kMostRows = int64_t{1} << 40;

void require_count(std::string_view name, int64_t value, int64_t most = kMostRows) {
  if (value < 1 || value > most)
    fail<ValueError>("expected {} from 1 to {}, found {}", name, most, value);
}

void check_balance(const Field& field) {
  if (field.categories || (holds_labels(field) && field.dtype <= DType::UInt64)) return;
  fail<ValueError>("balance needs a categorical, integer or string field, but '{}' is {}",
                   field.name, type_text(field));
}

void check_sampling(const Dataset& dataset, const LoaderOptions& options) {
  if (options.weights && (options.balance || options.shares)) {
    fail<ValueError>("give weights or balance, not both");
  }
  if (options.balance && options.shares) fail<ValueError>("give balance or shares, not both");
  if (options.shares) {
    check_shares(*options.shares);
    check_balance(dataset.schema()[options.shares->field]);
    if (!token_rule(options)) token_field(dataset.schema(), *options.shares);
  }
  if (options.weights) check_weights(options, dataset.size());
  if (options.balance) check_balance(dataset.schema()[*options.balance]);
  for (const std::string& name : options.also_balance) {
    if (!options.balance) fail<ValueError>("also_balance needs balance");
    check_balance(dataset.schema()[name]);
  }
  if (options.epoch_rows) {
    if (!draws_rows(options)) fail<ValueError>("epoch_rows needs weights or balance");
    require_count("epoch_rows", *options.epoch_rows);
  }
}

void check_group_fields(const Dataset& dataset, const LoaderOptions& options, const Groups& rule) {
  check_groups(rule);
  if (draws_rows(options)) {
    fail<ValueError>(
        "Groups serves each row once, so it cannot be combined with weights or balance");
  }
  const Schema& schema = dataset.schema();
  const auto require_labels = [&](const std::string& name) {
    if (holds_labels(schema[name])) return;
    fail<ValueError>("Groups needs one number, string or category a row, but '{}' is {}", name,
                     type_text(schema[name]));
  };
  std::ranges::for_each(rule.by, require_labels);
  std::ranges::for_each(rule.match, require_labels);
  for (const auto& control : rule.control) require_labels(control.first);
  for (const Field& field : schema) {
    if ((field.name == "groups" && field.kind == Kind::Ragged) ||
        (field.name.starts_with("control/") && !rule.control.empty())) {
      fail<ValueError>("Groups needs the name of the field '{}' for itself; rename the field",
                       field.name);
    }
  }
}

}  // namespace

std::optional<TokenRule> token_rule(const LoaderOptions& options) {
  if (const auto* budget = std::get_if<TokenBudget>(&options.batching)) return TokenRule(*budget);
  if (const auto* pack = std::get_if<Pack>(&options.batching)) return TokenRule(*pack);
  return std::nullopt;
}

std::optional<std::string> token_field(const Schema& schema, const Shares& shares) {
  std::vector<std::string> ragged;
  for (const Field& field : schema) {
    if (field.name == "input_ids" && field.kind == Kind::Dense) return std::nullopt;
    if (field.kind != Kind::Ragged) continue;
    if (field.name == "input_ids") return field.name;
    ragged.push_back(field.name);
  }
  if (ragged.size() == 1) return ragged[0];
  if (shares.unit == ShareUnit::Rows) return std::nullopt;
  fail<ValueError>(
      "Shares: unit=\"tokens\" counts the field of a TokenBudget or Pack, else 'input_ids' or the "
      "only ragged field, but the dataset has {}",
      ragged.empty() ? "no ragged field" : "the ragged fields " + join(ragged));
}

void check_options(const Dataset& dataset, const LoaderOptions& options) {
  if (dataset.schema().size() == 0) fail<ValueError>("the dataset has no fields");
  const auto* shuffle = std::get_if<Shuffle>(&options.shuffle);
  if (const std::optional<TokenRule> rule = token_rule(options); rule || options.groups) {
    if (options.batch_size != 0 || options.sampler || (rule && options.groups)) {
      fail<ValueError>("give only one of batch_size, batching, groups and a sampler");
    }
    if (options.groups) check_group_fields(dataset, options, *options.groups);
  } else if (options.sampler) {
    if (options.batch_size != 0) fail<ValueError>("give batch_size or batching, not both");
    if (!shuffle || *shuffle != Shuffle::Off || options.drop_last || draws_rows(options)) {
      fail<ValueError>(
          "explicit row lists are served as they are, so they cannot be combined with shuffle, "
          "drop_last, weights or balance");
    }
  } else {
    require_count("batch_size", options.batch_size);
  }
  if (const auto* blocks = std::get_if<BlockShuffle>(&options.shuffle)) {
    require_count("block_rows", blocks->block_rows);
    require_count("window_rows", blocks->window_rows);
    if (blocks->window_rows < blocks->block_rows) {
      fail<ValueError>("a window of {} rows cannot hold a block of {}", blocks->window_rows,
                       blocks->block_rows);
    }
  }
  check_sampling(dataset, options);
  require_count("memory", options.memory, INT64_MAX / 2);
  if (const auto& disk = options.disk_cache) cache::CacheFolder::check(disk->folder, disk->size);
  if (options.threads) require_count("threads", *options.threads, 4096);
  if (options.rank.has_value() != options.world_size.has_value()) {
    fail<ValueError>("give both rank and world_size, or neither");
  }
  if (options.rank && options.world_size) require_rank({*options.rank, *options.world_size});
}

}  // namespace batchmill
