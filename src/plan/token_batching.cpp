#include <algorithm>
#include <array>
#include <queue>

#include "core/host.h"
#include "core/random.h"
#include "core/text.h"
#include "plan/plan.h"
#include "plan/token_schedule.h"

namespace batchmill {
namespace {

// The shortest pieces seen, as many as fit in one batch.
class Shortest {
 public:
  explicit Shortest(const TokenRule& rule) : rule_(rule) {}

  void add(int64_t length, int64_t copies) {
    const int64_t cost = rule_.cost(length);
    for (; copies > 0; --copies) {
      const bool fits = total_ + cost <= rule_.options.tokens && count() < rule_.most_rows();
      if (!fits && cost >= costs_.top()) return;
      if (!fits) {
        total_ -= costs_.top();
        costs_.pop();
      }
      total_ += cost;
      costs_.push(cost);
    }
  }

  int64_t count() const { return std::ssize(costs_); }

 private:
  const TokenRule& rule_;
  std::priority_queue<int64_t> costs_;
  int64_t total_ = 0;
};

// The length of the shortest piece that a row gives.
int64_t last_piece(Overlong overlong, int64_t longest, int64_t length) {
  if (length <= longest) return length;
  return overlong == Overlong::Split ? (length - 1) % longest + 1 : longest;
}

// Whether a transform makes the tokens, of which the lengths are then only upper bounds.
bool gives_bounds(const Column& column) { return column.field().kind != Kind::Ragged; }

void require_allowed(const TokenRule& rule, const Column& column, int64_t row, int64_t length) {
  const TokenBudget& options = rule.options;
  // A bound does not tell which rows to drop, or how many pieces a row has.
  if (gives_bounds(column) && options.overlong != Overlong::Truncate) {
    fail<ValueError>(
        "{0}: row {1} may give {2} tokens, but {3} takes rows of at most {4}; pass max_length={4} "
        "to the transform that makes them, or raise {5}. Such rows cannot be dropped or split",
        column.origin(), row, length, rule.name(), rule.longest(),
        options.max_length == rule.longest() ? "max_length" : "the budget");
  }
  if (options.overlong == Overlong::Error) {
    fail<ValueError>(
        "{}: row {} has {} tokens, but {} takes rows of at most {}; raise {}, or pass "
        "overlong=\"drop\", \"truncate\" or \"split\"",
        column.origin(), row, length, rule.name(), rule.longest(),
        options.max_length == rule.longest() ? "max_length" : "the budget");
  }
  if (options.overlong == Overlong::Split && length / rule.longest() >= TokenPieces::kMostPieces) {
    fail<ValueError>("{}: row {} has {} tokens, which is too many to split into pieces of {}",
                     column.origin(), row, length, rule.longest());
  }
}

// What the lengths of the token field imply for all epochs.
struct TokenSurvey {
  TokenSurvey(TokenRule own_rule, ColumnPtr own_column, bool repeats)
      : rule(std::move(own_rule)), column(std::move(own_column)) {
    const int64_t longest = rule.longest();
    const Overlong overlong = rule.options.overlong;
    Shortest shortest(rule);
    int64_t least_cost = rule.options.tokens;
    int64_t total_cost = 0;
    std::vector<int64_t> lengths;
    scan_rows(column->rows(), [&](std::span<const int64_t> rows) {
      lengths.resize(rows.size());
      axis_lengths(*column, rows, lengths.data());
      for (size_t i = 0; i < rows.size(); ++i) {
        digest = mix(digest + kGoldenGamma + lengths[i]);
        if (lengths[i] > longest) {
          require_allowed(rule, *column, rows[i], lengths[i]);
          ++overlong_rows;
          if (overlong == Overlong::Drop) continue;
          const int64_t whole_pieces = overlong == Overlong::Split ? (lengths[i] - 1) / longest : 0;
          shortest.add(longest, whole_pieces);
          total_cost += whole_pieces * rule.cost(longest);
        }
        const int64_t length = last_piece(overlong, longest, lengths[i]);
        shortest.add(length, 1);
        least_cost = std::min(least_cost, rule.cost(length));
        total_cost += rule.cost(length);
      }
      return true;
    });
    most_rows = repeats ? std::min(rule.most_rows(), rule.options.tokens / least_cost)
                        : std::max<int64_t>(1, shortest.count());
    const int64_t batches = std::max<int64_t>(1, ceil_div(total_cost, rule.options.tokens));
    usual_rows = std::clamp<int64_t>(column->rows() / batches, 1, most_rows);
  }

  std::string overlong_text() const {
    const Overlong overlong = rule.options.overlong;
    const std::string_view are = gives_bounds(*column) ? "may be"
                                 : overlong_rows == 1  ? "is"
                                                       : "are";
    return fmt::format("{} of the {} rows of '{}' {} longer than {} tokens, and {} {}",
                       count_text(overlong_rows), count_text(column->rows()), rule.options.field,
                       are, count_text(rule.longest()), are,
                       overlong == Overlong::Drop    ? "dropped"
                       : overlong == Overlong::Split ? "split"
                                                     : "truncated");
  }

  // A padded batch that holds a row has no more rows than would fit if all were like that one. And
  // no batch holds more than if it were filled with the row that has the most elements for its
  // tokens. For split rows it is an estimate.
  Extent worst(const Column& other) const {
    const int64_t longest = rule.longest();
    Extent extent;
    int64_t steps = 0;
    std::vector<int64_t> tokens;
    std::vector<int64_t> lengths;
    std::vector<int64_t> widths;
    scan_rows(column->rows(), [&](std::span<const int64_t> rows) {
      for (auto* each : {&tokens, &lengths, &widths}) each->resize(rows.size());
      axis_lengths(*column, rows, tokens.data());
      axis_lengths(other, rows, lengths.data(), widths.data());
      for (size_t i = 0; i < rows.size(); ++i) {
        if (tokens[i] > longest && rule.options.overlong == Overlong::Drop) continue;
        const int64_t cost = rule.cost(last_piece(rule.options.overlong, longest, tokens[i]));
        const int64_t alike = std::min(most_rows, rule.packs ? ceil_div(rule.options.tokens, cost)
                                                             : rule.options.tokens / cost);
        // The short last piece of one long row says nothing of what a whole batch holds.
        const int64_t copies = tokens[i] > longest
                                   ? std::min(alike, ceil_div(rule.options.tokens, longest) + 1)
                                   : alike;
        extent.elements = std::max(extent.elements, copies * lengths[i] * widths[i]);
        steps = std::max(steps, (rule.packs ? most_rows : copies) * lengths[i]);
        extent.widest = std::max(extent.widest, widths[i]);
      }
      return true;
    });
    extent.longest = ceil_div(steps, most_rows);
    return extent;
  }

  std::string text(const Order& order) const {
    const TokenBudget& options = rule.options;
    std::string text =
        fmt::format("{} to {} {} tokens of '{}', about {} rows each",
                    rule.packs ? "packed" : "padded", rule.fixed ? "exactly" : "at most",
                    count_text(options.tokens), options.field, count_text(usual_rows));
    const bool by_window = order.window_rows > 0 && order.window_rows < options.section_rows;
    text += options.sort
                ? fmt::format("; sorted by length in sections of up to {} rows{}",
                              count_text(by_window ? order.window_rows : options.section_rows),
                              by_window ? ", which is one window" : "")
                : "; not sorted";
    if (gives_bounds(*column)) text += "; planned with the most tokens that each row can give";
    if (overlong_rows > 0) text += "; " + overlong_text();
    return printable(text);
  }

  Fingerprint identity() const {
    Fingerprint print;
    constexpr std::array<const char*, 4> kOverlong{"error", "drop", "truncate", "split"};
    const TokenBudget& options = rule.options;
    print["batching"] = fmt::format("{}({})", rule.packs ? "Pack" : "TokenBudget", options.tokens);
    print["section_rows"] = std::to_string(options.section_rows);
    print["token field or its lengths"] = digest_text(key_of(key_of_text(options.field), digest));
    if (options.max_rows) print["max_rows"] = std::to_string(*options.max_rows);
    if (options.max_length) print["max_length"] = std::to_string(*options.max_length);
    if (options.overlong != Overlong::Error) {
      print["overlong"] = kOverlong[static_cast<size_t>(options.overlong)];
    }
    if (options.labels) print["labels"] = "True";
    if (!options.sort) print["sort"] = "False";
    if (options.jitter) print["jitter"] = fmt::format("{}", *options.jitter);
    if (options.length_multiple > 1)
      print["length_multiple"] = std::to_string(options.length_multiple);
    if (options.row_multiple > 1) print["row_multiple"] = std::to_string(options.row_multiple);
    if (rule.position_start > 0) print["position_start"] = std::to_string(rule.position_start);
    if (rule.fixed) print["fixed"] = "True";
    if (rule.seq_idx) print["seq_idx"] = "True";
    return print;
  }

  TokenRule rule;
  ColumnPtr column;
  int64_t usual_rows = 1;
  int64_t most_rows = 1;
  int64_t overlong_rows = 0;
  // Of all the lengths, since the batches depend on each one.
  uint64_t digest = 0;
};

}  // namespace

Batching token_batching(const TokenRule& rule, ColumnPtr column, bool repeats, int threads) {
  const TokenSurvey survey(rule, std::move(column), repeats);
  if (survey.overlong_rows > 0 && rule.options.overlong != Overlong::Split)
    warn(survey.overlong_text());
  // Each thread holds the lengths of a window. With more, those would outweigh the window.
  const TokenCutter cutter{rule, survey.column, std::min(4, threads), survey.usual_rows};
  return {survey.usual_rows,
          survey.most_rows,
          std::bind_front(&TokenSurvey::worst, survey),
          std::bind_front(&TokenSurvey::text, survey),
          survey.identity(),
          std::bind_front(token_schedule, cutter)};
}

}  // namespace batchmill
