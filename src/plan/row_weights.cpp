#include "plan/row_weights.h"

#include <algorithm>
#include <cmath>

#include "core/dtype.h"
#include "core/host.h"
#include "core/random.h"

namespace batchmill {
namespace {

Array given_weights(const LoaderOptions& options) {
  if (options.borrowed_weights) return *options.borrowed_weights;
  if (!options.weights) return {DType::Float64, {0}, {}};
  auto* data = reinterpret_cast<std::byte*>(const_cast<double*>(options.weights->data()));
  return {DType::Float64, {std::ssize(*options.weights)}, Buffer(Buffer(), data)};
}

template <class Visitor>
void visit_weights(const Array& weights, const Visitor& visit) {
  std::vector<double> some;
  for (int64_t first = 0; first < weights.size(); first += std::ssize(some)) {
    check_interrupt();
    some.resize(std::min(weights.size() - first, 64 * kKiB));
    convert(weights.data.get() + first * item_size(weights.dtype), weights.dtype,
            reinterpret_cast<std::byte*>(some.data()), DType::Float64, std::ssize(some));
    for (const double weight : some) visit(weight);
  }
}

}  // namespace

void check_weights(const LoaderOptions& options, int64_t rows) {
  const Array weights = given_weights(options);
  if (weights.size() != rows) {
    fail<ValueError>("expected one weight for each of {} rows, found {}", rows, weights.size());
  }
  double total = 0;
  int64_t row = 0;
  visit_weights(weights, [&](double weight) {
    if (!std::isfinite(weight) || weight < 0) {
      fail<ValueError>("weights must be finite and not negative, but row {} has {}", row, weight);
    }
    total += weight;
    ++row;
  });
  if (total == 0 || !std::isfinite(total)) {
    fail<ValueError>("expected weights with a positive, finite sum, found {}", total);
  }
}

RowWeights::RowWeights(const LoaderOptions& options) {
  visit_weights(given_weights(options), [&](double weight) {
    const auto bits = std::bit_cast<uint64_t>(weight);
    digest_ = key_of(digest_, bits);
    bits_.push_back(weight == 0 ? 0 : bits);
  });
}

RowWeights::RowWeights(const Column& labels, const std::string& name) : used_classes_(0) {
  const Classes& classes = classes_.emplace(labels);
  by_class_.resize(classes.sizes().size());
  for (size_t i = 1; i < by_class_.size(); ++i) {
    if (classes.sizes()[i] == 0) continue;
    by_class_[i] = 1 / static_cast<double>(classes.sizes()[i]);
    ++used_classes_;
  }
  if (used_classes_ == 0) fail<ValueError>("cannot balance by '{}': no row has a label", name);
  for (int64_t row = 0; row < rows(); ++row) {
    digest_ = mix(digest_ + kGoldenGamma + classes.of(row));
  }
}

}  // namespace batchmill
