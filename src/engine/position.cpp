#include "engine/position.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "engine/ranks.h"

namespace batchmill {
namespace {

using Json = nlohmann::json;

constexpr int64_t kMostCount = int64_t{1} << 40;
constexpr size_t kMostPhases = 1000;
constexpr std::array<std::string_view, 4> kKindNames{"stored", "exact", "blocks", "rolling"};

int64_t integer(const Json& value, std::string_view name, int64_t least, int64_t most) {
  if (!value.is_number_integer() || value < least || value > most) {
    fail<ValueError>("the loader state is damaged: expected {} from {} to {}", name, least, most);
  }
  return value.get<int64_t>();
}

Order read_order(const Json& json, int64_t version) {
  const auto* const name = std::ranges::find(kKindNames, json.at("kind").get<std::string>());
  if (name == kKindNames.end()) fail<ValueError>("the loader state names an unknown order");
  Order order{.kind = static_cast<Order::Kind>(name - kKindNames.begin()),
              .version = static_cast<int>(version)};
  const bool rolls = order.kind == Order::Kind::Rolling;
  if (rolls) order.span_rows = integer(json.at("span_rows"), "span_rows", 1, kMostCount);
  if (rolls && json.contains("lead_rows")) {
    order.lead_rows = integer(json.at("lead_rows"), "lead_rows", 1, order.span_rows);
  }
  if (order.kind == Order::Kind::Blocks || rolls) {
    order.block_rows = integer(json.at("block_rows"), "block_rows", 1, kMostCount);
  }
  if (order.block_rows > 0 || json.contains("window_rows")) {
    order.window_rows = integer(json.at("window_rows"), "window_rows", 1, kMostCount);
  }
  return order;
}

SavedState read_parsed(const Json& json) {
  const int64_t format = integer(json.at("format"), "a format version", 1, kMostCount);
  const int64_t order = integer(json.at("order_version"), "an order version", 1, kMostCount);
  if (format > kStateFormat || order > kOrderVersion) {
    fail<ValueError>(
        "the loader state has format version {} and order version {}, but this batchmill reads up "
        "to {} and {}; upgrade it",
        format, order, kStateFormat, kOrderVersion);
  }
  SavedState state{{integer(json.at("epoch"), "an epoch", 0, INT64_MAX - 1)},
                   json.at("fingerprint").get<Fingerprint>(),
                   static_cast<int>(format)};
  const Json& phases = json.at("stints");
  if (!phases.is_array() || phases.size() > kMostPhases) {
    fail<ValueError>("the loader state is damaged: expected a list of up to {} stints",
                     kMostPhases);
  }
  for (const Json& phase : phases) {
    state.position.phases.push_back(
        {static_cast<int>(integer(phase.at(0), "a world size", 1, kMostRanks)),
         integer(phase.at(1), "a step count", 0, kMostCount)});
  }
  if (!phases.empty()) state.position.order = read_order(json.at("order"), order);
  return state;
}

}  // namespace

std::string write_state(const SavedState& state) {
  const Position& position = state.position;
  Json json{{"format", state.format},
            {"order_version", position.phases.empty() ? kOrderVersion : position.order.version},
            {"epoch", position.epoch},
            {"stints", Json::array()},
            {"fingerprint", state.fingerprint}};
  for (const Phase& phase : position.phases)
    json["stints"].push_back({phase.world_size, phase.steps});
  if (!position.phases.empty()) {
    json["order"]["kind"] = kKindNames[static_cast<size_t>(position.order.kind)];
    if (position.order.block_rows > 0) json["order"]["block_rows"] = position.order.block_rows;
    if (position.order.span_rows > 0) json["order"]["span_rows"] = position.order.span_rows;
    if (position.order.lead_rows > 0) json["order"]["lead_rows"] = position.order.lead_rows;
    if (position.order.window_rows > 0) json["order"]["window_rows"] = position.order.window_rows;
  }
  return json.dump();
}

SavedState read_state(std::string_view json) {
  try {
    return read_parsed(Json::parse(json));
  } catch (const Json::exception& error) {
    fail<ValueError>("this is not a batchmill loader state: {}", printable(error.what()));
  }
}

void require_same(const Fingerprint& saved, const Fingerprint& own) {
  Fingerprint all = saved;
  all.insert(own.begin(), own.end());
  std::vector<std::string> differences;
  for (const auto& [name, ignored] : all) {
    const std::string then = saved.contains(name) ? saved.at(name) : "not set";
    const std::string now = own.contains(name) ? own.at(name) : "not set";
    if (then == now) continue;
    // A digest says nothing to a reader.
    differences.push_back(then.starts_with('#') || now.starts_with('#')
                              ? fmt::format("the {} changed", name)
                              : fmt::format("{} was {} and is {}", name, then, now));
  }
  if (!differences.empty()) {
    fail<ValueError>("the saved state is for other data or options: {}",
                     printable(join(differences, "; ")));
  }
}

}  // namespace batchmill
