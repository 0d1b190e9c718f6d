#include "plan/mixture.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/classes.h"
#include "core/extents.h"
#include "core/host.h"
#include "core/labels.h"
#include "core/mapped.h"
#include "core/random.h"
#include "core/text.h"
#include "plan/typed_labels.h"

namespace batchmill {
namespace {

constexpr double kWhole = 0x1p40;

double total_of(const Shares& shares) {
  double total = 0;
  for (const auto& [label, share] : shares.shares) total += share;
  return total;
}

// Finds each row's label among those that have a share.
class Matcher {
 public:
  explicit Matcher(const Shares& shares) : shares_(shares) {
    for (const auto& [label, share] : shares.shares) {
      unmet_.emplace(label, share > 0 ? ++served_ : 0);
    }
  }

  // For each row, 0 if it is not served, and else 1 more than the number of its label.
  PackedIntegers read(const Column& column) {
    PackedIntegers codes;
    const auto add = [&](const Match& match) {
      codes.push_back(match.code);
      unnamed_rows_ += match.is_named ? 0 : 1;
    };
    if (const auto& categories = column.field().categories) {
      const Classes classes(column);
      std::vector<Match> matches{Match{}};
      for (const Label& label : *categories) {
        matches.push_back(match(label, classes.sizes()[matches.size()] > 0));
      }
      for (int64_t row = 0; row < classes.rows(); ++row) add(matches[classes.of(row)]);
      return codes;
    }
    std::unordered_map<Label, Match> met;
    visit_labels(column, [&](const std::optional<Label>& label) {
      if (!label) return add({});
      auto known = met.find(*label);
      if (known == met.end()) known = met.emplace(*label, match(*label, true)).first;
      add(known->second);
    });
    return codes;
  }

  void require_all_met() const {
    if (unmet_.empty()) return;
    fail<ValueError>("Shares: {} is not a value of '{}', which has {}",
                     shown(unmet_.begin()->first), shares_.field,
                     stored_.empty() ? "none" : join(stored_));
  }

  void warn_of_unnamed() const {
    if (unnamed_rows_ == 0) return;
    warn(fmt::format("Shares: {} of the rows are never served, since {}", count_text(unnamed_rows_),
                     unnamed_.empty()
                         ? fmt::format("'{}' is missing in them", shares_.field)
                         : fmt::format("there is no share for {} of '{}'; give a share of 0 if "
                                       "that is meant",
                                       join(unnamed_), shares_.field)));
  }

 private:
  struct Match {
    int code = 0;
    bool is_named = false;
  };

  Match match(const Label& stored, bool has_rows) {
    constexpr size_t kMostListed = 10'000;
    if (stored_.size() < kMostListed) stored_.push_back(shown(stored));
    auto typed = unmet_.find(stored);
    if (typed == unmet_.end() && !std::holds_alternative<std::string>(stored)) {
      typed = std::ranges::find_if(unmet_,
                                   [&](const auto& one) { return stands_for(one.first, stored); });
    }
    if (typed != unmet_.end()) return {unmet_.extract(typed).mapped(), true};
    if (has_rows && unnamed_.size() < kMostListed) unnamed_.push_back(shown(stored));
    return {};
  }

  const Shares& shares_;
  int served_ = 0;
  std::map<Label, int> unmet_;
  std::vector<std::string> stored_;
  std::vector<std::string> unnamed_;
  int64_t unnamed_rows_ = 0;
};

}  // namespace

void check_shares(const Shares& shares) {
  for (const auto& [label, share] : shares.shares) {
    if (std::isfinite(share) && share >= 0) continue;
    fail<ValueError>("Shares: a share must be finite and not negative, but {} has {}", shown(label),
                     share);
  }
  if (const double total = total_of(shares); total == 0 || !std::isfinite(total)) {
    fail<ValueError>("Shares: expected shares with a positive, finite sum, found {}", total);
  }
}

Mixture::Mixture(const Shares& shares, const Column& labels, ColumnPtr tokens,
                 std::optional<TokenRule> rule)
    : field_(shares.field),
      tokens_(std::move(tokens)),
      rule_(std::move(rule)),
      counts_tokens_(tokens_ && shares.unit == ShareUnit::Tokens) {
  const double total = total_of(shares);
  for (const auto& [label, share] : shares.shares) {
    if (share == 0) continue;
    parts_.push_back({label, std::max<int64_t>(1, std::llround(share / total * kWhole))});
  }
  Matcher matcher(shares);
  const PackedIntegers codes = matcher.read(labels);
  matcher.require_all_met();
  scan_rows(labels.rows(), [&](std::span<const int64_t> rows) {
    const std::vector<int64_t> lengths = tokens_of(rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint64_t code = lengths[i] > 0 ? codes[rows[i]] : 0;
      label_of_.push_back(code);
      all_tokens_ += lengths[i];
      rows_digest_ = mix(rows_digest_ + kGoldenGamma * (code + 1) + lengths[i]);
      if (code == 0) continue;
      ++parts_[code - 1].rows;
      parts_[code - 1].tokens += lengths[i];
    }
    return true;
  });
  for (const Part& part : parts_) {
    if (part.rows > 0) continue;
    fail<ValueError>(
        "Shares: {} has a share, but no row of '{}' that could be served has that value; leave it "
        "out, or give it 0",
        shown(part.label), field_);
  }
  matcher.warn_of_unnamed();
}

std::vector<int64_t> Mixture::tokens_of(std::span<const int64_t> rows) const {
  std::vector<int64_t> lengths(rows.size(), 1);
  if (!tokens_) return lengths;
  axis_lengths(*tokens_, rows, lengths.data());
  const bool cuts = rule_ && rule_->options.overlong != Overlong::Split;
  const int64_t longest = cuts ? rule_->longest() : INT64_MAX;
  const int64_t overlong = cuts && rule_->options.overlong == Overlong::Drop ? 0 : longest;
  for (int64_t& length : lengths) {
    length = length > longest ? overlong : std::max<int64_t>(1, length);
  }
  return lengths;
}

std::vector<int64_t> Mixture::weigh(std::span<const int64_t> rows) const {
  return counts_tokens_ ? tokens_of(rows) : std::vector<int64_t>(rows.size(), 1);
}

int64_t Mixture::epoch_weight(int64_t epoch_rows) const {
  if (!counts_tokens_) return epoch_rows;
  if (epoch_rows / rows() > (int64_t{1} << 56) / all_tokens_) {
    fail<ValueError>("Shares: epoch_rows={} would make an epoch of too many tokens", epoch_rows);
  }
  return std::max<int64_t>(1, share(all_tokens_, epoch_rows, rows()));
}

double Mixture::share_of(const Part& part) const {
  return static_cast<double>(part.share) / kWhole;
}

double Mixture::relative_length() const {
  double served_rows = 0;
  double served_tokens = 0;
  for (const Part& part : parts_) {
    const double passes = share_of(part) / static_cast<double>(weight(part));
    served_rows += passes * static_cast<double>(part.rows);
    served_tokens += passes * static_cast<double>(part.tokens);
  }
  return served_tokens / served_rows * static_cast<double>(rows()) /
         static_cast<double>(all_tokens_);
}

std::string Mixture::text(int64_t epoch_rows) const {
  const auto epoch = static_cast<double>(epoch_weight(epoch_rows));
  const auto describe = [&](const Part& part) {
    return fmt::format("{} {:.3g}% in {:.2f} passes", shown(part.label), 100 * share_of(part),
                       share_of(part) * epoch / static_cast<double>(weight(part)));
  };
  return printable(fmt::format("a mixture of '{}' by {} (an epoch has {})", field_,
                               counts_tokens_ ? "tokens" : "rows", join(mapped(parts_, describe))));
}

uint64_t Mixture::shares_digest() const {
  uint64_t digest = key_of_text(field_);
  for (const Part& part : parts_) digest = key_of(digest, part.share);
  return digest;
}

}  // namespace batchmill
