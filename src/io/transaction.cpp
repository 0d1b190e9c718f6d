#include "io/transaction.h"

#include <algorithm>

namespace batchmill {
namespace {

// After a failure, libhdf5 may still read its metadata back. A larger write is an array's values.
constexpr int64_t kMostHeldAfterFailure = 4 * kMiB;

}  // namespace

Transaction::Transaction(Writable& target)
    : target_(target), old_size_(target.size()), size_(old_size_) {}

Transaction::~Transaction() {
  if (committed_) return;
  try {
    target_.resize(old_size_);
  } catch (const Error&) {
    return;  // Nothing refers to the bytes that are left over.
  }
}

void Transaction::read(int64_t offset, std::span<std::byte> out) const {
  const int64_t present = std::clamp<int64_t>(target_.size() - offset, 0, std::ssize(out));
  if (present > 0) target_.read(offset, out.first(present));
  std::ranges::fill(out.subspan(present), std::byte{0});
  for (const Patch& patch : patches_) {
    const int64_t begin = std::max(offset, patch.offset);
    const int64_t end = std::min(offset + std::ssize(out), patch.offset + std::ssize(patch.bytes));
    if (begin >= end) continue;
    std::copy_n(&patch.bytes[begin - patch.offset], end - begin, &out[begin - offset]);
  }
}

void Transaction::hold(int64_t offset, std::span<const std::byte> bytes) {
  if (!bytes.empty()) patches_.push_back({offset, {bytes.begin(), bytes.end()}});
}

void Transaction::write(int64_t offset, std::span<const std::byte> bytes) {
  size_ = std::max(size_, offset + std::ssize(bytes));
  const int64_t old = std::clamp<int64_t>(old_size_ - offset, 0, std::ssize(bytes));
  hold(offset, bytes.first(old));
  const auto fresh = bytes.subspan(old);
  try {
    if (!failure_ && !fresh.empty()) target_.write(offset + old, fresh);
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (failure_ && std::ssize(fresh) <= kMostHeldAfterFailure) hold(offset + old, fresh);
}

// Overwriting can fail too, on a file system that copies on write, so the old bytes are kept.
void Transaction::apply() {
  std::vector<Patch> undo = patches_;
  for (Patch& patch : undo) target_.read(patch.offset, patch.bytes);
  size_t begun = 0;
  try {
    for (const Patch& patch : patches_) {
      ++begun;
      target_.write(patch.offset, patch.bytes);
    }
  } catch (const Error&) {
    while (begun-- > 0) {
      try {
        target_.write(undo[begun].offset, undo[begun].bytes);
      } catch (const Error&) {
        continue;  // What could not be overwritten has not changed.
      }
    }
    throw;
  }
}

void Transaction::commit() {
  if (failure_) std::rethrow_exception(failure_);
  target_.resize(std::max(size_, old_size_));
  apply();
  committed_ = true;
  target_.resize(size_);
}

}  // namespace batchmill
