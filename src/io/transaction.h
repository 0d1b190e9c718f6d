#pragma once

#include <exception>
#include <vector>

#include "io/writable.h"

namespace batchmill {

/// Writes that take effect together or not at all.
///
/// Those past the old end go straight out, since nothing refers to them yet. Those before it wait
/// in memory until all the new space has been had.
class Transaction {
 public:
  explicit Transaction(Writable& target);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Without a `commit`, gives the target its old size again.
  ~Transaction();

  int64_t size() const { return size_; }

  /// Sees the writes so far, and zeros past the end.
  void read(int64_t offset, std::span<std::byte> out) const;

  /// A failure of the target is kept for `commit`, because libhdf5 cannot close a file after one.
  void write(int64_t offset, std::span<const std::byte> bytes);

  void resize(int64_t size) { size_ = size; }

  void commit();

 private:
  struct Patch {
    int64_t offset;
    std::vector<std::byte> bytes;
  };

  void hold(int64_t offset, std::span<const std::byte> bytes);
  void apply();

  Writable& target_;
  int64_t old_size_;
  int64_t size_;
  std::vector<Patch> patches_;
  std::exception_ptr failure_;
  bool committed_ = false;
};

}  // namespace batchmill
