#pragma once

#include <cstdint>
#include <span>

namespace batchmill::genes {

/// The places of `values`, none of which is NaN, from the greatest to the least. Ties keep their
/// order. The result lies in the thread's scratch, until its next call.
std::span<const std::uint32_t> falling_order(std::span<const double> values);

}  // namespace batchmill::genes
