#include "plan/token_cuts.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <set>

#include "core/mapped.h"
#include "core/random.h"

// Every comparison here is total, or the sort is stable, so all standard libraries agree.
namespace batchmill {
namespace {

struct Entry {
  int64_t cost;
  int64_t index;
  int64_t sort_key = 0;
};

using Entries = std::span<Entry>;

int64_t total_cost(Entries entries) {
  int64_t total = 0;
  for (const Entry& entry : entries) total += entry.cost;
  return total;
}

// Neighbouring batches of a sorted section differ in length by about one part in their number.
// A few times that changes which rows meet, and costs about as much padding again.
double usual_jitter(Entries section, const TokenRule& rule) {
  const int64_t batches = ceil_div(total_cost(section), rule.options.tokens);
  return std::min(0.1, 6 / static_cast<double>(batches));
}

// A stable sort. It counts the keys, unless they are far more than the entries.
void sort_by_key(Entries section) {
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  for (const Entry& entry : section) {
    least = std::min(least, entry.sort_key);
    most = std::max(most, entry.sort_key);
  }
  if (most - least > 8 * std::ssize(section)) {
    std::ranges::stable_sort(section, {}, &Entry::sort_key);
    return;
  }
  std::vector<int64_t> next(most - least + 1);
  for (const Entry& entry : section) ++next[entry.sort_key - least];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
  for (const Entry& entry : std::vector<Entry>(section.begin(), section.end())) {
    section[next[entry.sort_key - least]++] = entry;
  }
}

void sort_by_length(Entries section, const TokenRule& rule, Random* random) {
  const double jitter = random ? rule.options.jitter.value_or(usual_jitter(section, rule)) : 0;
  for (Entry& entry : section) {
    const double noise = jitter > 0 ? jitter * random->unit() * static_cast<double>(entry.cost) : 0;
    const int64_t length = entry.cost + static_cast<int64_t>(noise);
    entry.sort_key = rule.packs ? -length : length;
  }
  sort_by_key(section);
}

// Returns the size of each batch.
std::vector<int64_t> cut_in_order(Entries section, const TokenRule& rule) {
  std::vector<int64_t> sizes;
  while (!section.empty()) {
    int64_t rows = 0;
    int64_t longest = 0;
    for (int64_t room = rule.most_rows(); rows < std::ssize(section); ++rows) {
      if (section[rows].cost > longest) {
        longest = section[rows].cost;
        room = std::min(room, rule.options.tokens / longest);
      }
      if (rows >= room) break;
    }
    if (rows > rule.options.row_multiple) rows -= rows % rule.options.row_multiple;
    sizes.push_back(rows);
    section = section.subspan(rows);
  }
  return sizes;
}

// Puts each row in the fullest batch that has room for it, and then each batch's rows together.
std::vector<int64_t> pack_best_fit(Entries section, const TokenRule& rule) {
  std::vector<int64_t> sizes;
  std::set<std::pair<int64_t, int64_t>> room_and_batch;
  for (Entry& entry : section) {
    auto best = room_and_batch.lower_bound({entry.cost, 0});
    if (best == room_and_batch.end()) {
      best = room_and_batch.emplace(rule.options.tokens, std::ssize(sizes)).first;
      sizes.push_back(0);
    }
    auto node = room_and_batch.extract(best);
    auto& [room, batch] = node.value();
    entry.sort_key = batch;
    room -= entry.cost;
    if (++sizes[batch] < rule.most_rows() && room > 0) room_and_batch.insert(std::move(node));
  }
  sort_by_key(section);
  return sizes;
}

// How many of its rows, of which it has two or more, go to the first half of a batch.
int64_t first_half(Entries batch, int64_t multiple) {
  const int64_t total = total_cost(batch);
  int64_t rows = 1;
  for (int64_t cost = batch[0].cost; 2 * cost + batch[rows].cost < total; ++rows) {
    cost += batch[rows].cost;
  }
  return std::ssize(batch) > multiple ? std::max(multiple, rows - rows % multiple) : rows;
}

void split_largest(Entries entries, const TokenRule& rule, int64_t extra,
                   std::vector<Range>& batches) {
  const auto rows_of = [&](Range range) {
    return entries.subspan(range.begin, range.end - range.begin);
  };
  std::priority_queue<std::pair<int64_t, size_t>> largest;
  const auto offer = [&](size_t batch) {
    const Entries rows = rows_of(batches[batch]);
    if (rows.size() > 1) largest.emplace(total_cost(rows), batch);
  };
  for (size_t batch = 0; batch < batches.size(); ++batch) offer(batch);
  for (; extra > 0; --extra) {
    const size_t batch = largest.top().second;
    largest.pop();
    const Range whole = batches[batch];
    const int64_t middle = whole.begin + first_half(rows_of(whole), rule.options.row_multiple);
    batches[batch].end = middle;
    batches.push_back({middle, whole.end});
    offer(batch);
    offer(batches.size() - 1);
  }
  std::ranges::sort(batches, {}, &Range::begin);
}

}  // namespace

TokenCuts cut_tokens(std::span<const int64_t> lengths, const TokenRule& rule,
                     std::optional<uint64_t> key, int64_t extra) {
  std::vector<Entry> entries;
  entries.reserve(lengths.size());
  for (const int64_t length : lengths) entries.push_back({rule.cost(length), std::ssize(entries)});
  Random random(key.value_or(0));
  if (key) random.shuffle(entries);

  TokenCuts cuts;
  const int64_t rows = std::ssize(entries);
  const int64_t sections = ceil_div(rows, rule.options.section_rows);
  for (int64_t index = 0, begin = 0; index < sections; ++index) {
    const Entries section =
        Entries(entries).subspan(begin, share(rows, index + 1, sections) - begin);
    if (rule.options.sort) sort_by_length(section, rule, key ? &random : nullptr);
    for (const int64_t size : (rule.packs ? pack_best_fit : cut_in_order)(section, rule)) {
      cuts.batches.push_back({begin, begin + size});
      begin += size;
    }
  }
  if (extra > 0) split_largest(entries, rule, extra, cuts.batches);
  if (key) random.shuffle(cuts.batches);
  cuts.order = mapped(entries, &Entry::index);
  return cuts;
}

void split_largest(std::span<const int64_t> lengths, const TokenRule& rule, int64_t extra,
                   TokenCuts& cuts) {
  auto entries = mapped(cuts.order, [&](int64_t i) { return Entry{rule.cost(lengths[i]), i}; });
  split_largest(entries, rule, extra, cuts.batches);
}

}  // namespace batchmill
