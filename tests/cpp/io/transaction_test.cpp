#include "io/transaction.h"
#include <gmock/gmock.h>
#include <cerrno>
#include "test_support.h"

namespace batchmill {
namespace {

// Memory that refuses one write.
class Faulty final : public Writable {
 public:
  explicit Faulty(int good_writes) : good_writes_(good_writes) {}
  std::string name() const override { return "faulty"; }
  int64_t size() const override { return bytes_->size(); }
  void read(int64_t offset, std::span<std::byte> out) const override { bytes_->read(offset, out); }
  void resize(int64_t size) override { bytes_->resize(size); }
  void write(int64_t offset, std::span<const std::byte> bytes) override {
    if (good_writes_-- == 0) throw WriteError("the disk is full", ENOSPC);
    bytes_->write(offset, bytes);
  }

 private:
  int good_writes_;
  WritablePtr bytes_ = writable_memory(std::as_bytes(std::span("......", 6)));
};

TEST(Transaction, TakesEffectWhollyOrNotAtAllWhicheverWriteFails) {
  for (int good_writes = 0; good_writes <= 4; ++good_writes) {
    Faulty target(good_writes);
    {
      Transaction transaction(target);
      transaction.write(0, std::as_bytes(std::span("ab", 2)));
      transaction.write(4, std::as_bytes(std::span("cdef", 4)));
      transaction.write(1, std::as_bytes(std::span("g", 1)));
      std::string seen(8, '\0');
      transaction.read(0, std::as_writable_bytes(std::span(seen)));
      EXPECT_EQ(seen, "ag..cdef");
      if (good_writes < 4) {
        EXPECT_THROW(transaction.commit(), WriteError);
      } else {
        transaction.commit();
      }
    }
    EXPECT_EQ(contents_of(target), good_writes < 4 ? "......" : "ag..cdef");
  }
}

}  // namespace
}  // namespace batchmill
