#pragma once

#include <string>
#include <string_view>

#include "plan/plan.h"

namespace batchmill {

/// Identifies the data and the options common to all samplings and batchings, but no path, budget
/// or rank. It reads a few rows. Saved states hold it, so what it computes must never change.
Fingerprint fingerprint_of(const Dataset& dataset, const LoaderOptions& options);

/// What a state of format 1 holds in place of `print`.
Fingerprint in_format_1(Fingerprint print, const Dataset& dataset, const LoaderOptions& options);

/// The formats differ only in their fingerprints.
inline constexpr int kStateFormat = 2;

struct SavedState {
  Position position;
  Fingerprint fingerprint;
  int format = kStateFormat;
};

std::string write_state(const SavedState& state);

/// Throws ValueError for anything but a whole state that this version can follow.
SavedState read_state(std::string_view json);

/// Throws ValueError that names each difference.
void require_same(const Fingerprint& saved, const Fingerprint& own);

}  // namespace batchmill
