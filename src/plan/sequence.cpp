#include "plan/sequence.h"

#include <algorithm>
#include <numeric>

namespace batchmill {

SequencePtr sequence_of(int64_t size, RowSequence::Append append) {
  return std::make_shared<RowSequence>(RowSequence{size, std::move(append)});
}

SequencePtr stored_order(int64_t rows) {
  return sequence_of(rows, [](int64_t begin, int64_t end, auto& out) {
    for (int64_t row = begin; row < end; ++row) out.push_back(row);
  });
}

SequencePtr listed_order(std::vector<int64_t> rows) {
  const int64_t size = std::ssize(rows);
  return sequence_of(size, [rows = std::move(rows)](int64_t begin, int64_t end, auto& out) {
    out.insert(out.end(), rows.begin() + begin, rows.begin() + end);
  });
}

SequencePtr part_of(const SequencePtr& sequence, int64_t begin, int64_t end) {
  return sequence_of(end - begin, [sequence, begin](int64_t from, int64_t to, auto& out) {
    sequence->append(begin + from, begin + to, out);
  });
}

SequencePtr rest_of(const SequencePtr& sequence, int64_t begin, int64_t end) {
  return sequence->unmixed ? sequence->unmixed(begin, end) : part_of(sequence, begin, end);
}

SequencePtr chain(const std::vector<SequencePtr>& parts) {
  std::vector<int64_t> starts{0};
  for (const SequencePtr& part : parts) starts.push_back(starts.back() + part->size);
  return sequence_of(starts.back(), [parts, starts](int64_t begin, int64_t end, auto& out) {
    for (auto i = std::ranges::upper_bound(starts, begin) - starts.begin() - 1; begin < end; ++i) {
      const int64_t stop = std::min(end, starts[i + 1]);
      if (stop > begin) parts[i]->append(begin - starts[i], stop - starts[i], out);
      begin = stop;
    }
  });
}

int64_t spreading_step(int64_t count) {
  // Steps of the golden ratio leave the smallest gaps, however few of them are taken.
  int64_t step = std::max<int64_t>(1, share(count, 618'034, 1'000'000));
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

int64_t evenest_step(int64_t count) {
  // The largest term in the continued fraction of step / count bounds how much the gaps differ.
  const auto unevenness = [count](int64_t step) {
    int64_t largest = 0;
    int64_t whole = count;
    while (step > 0) {
      largest = std::max(largest, whole / step);
      whole = std::exchange(step, whole % step);
    }
    return whole == 1 ? largest : INT64_MAX;
  };
  const int64_t golden = spreading_step(count);
  int64_t best = golden;
  for (int64_t step = std::max<int64_t>(1, golden - 32); step < std::min(count, golden + 32);
       ++step) {
    if (unevenness(step) < unevenness(best)) best = step;
  }
  return best;
}

std::vector<int64_t> spread_cycle(int64_t count, StepRule rule) {
  const int64_t step = rule(count);
  std::vector<int64_t> cycle(count);
  for (int64_t i = 1; i < count; ++i) cycle[i] = (cycle[i - 1] + step) % count;
  return cycle;
}

}  // namespace batchmill
