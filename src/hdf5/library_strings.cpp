#include "hdf5/library_strings.h"

#include <algorithm>

#include "core/string_slots.h"
#include "hdf5/library.h"

namespace batchmill::hdf5 {
namespace {

constexpr int64_t kRowsAtOnce = 4096;

class LibraryStrings final : public Column {
 public:
  LibraryStrings(Field field, std::shared_ptr<const StoredArray> array,
                 std::vector<std::string> members)
      : Column(std::move(field), array->shape()[0], array->node().origin()),
        array_(std::move(array)),
        members_(std::move(members)),
        sources_(array_->require_readable()) {}

  Layout layout() const override {
    Layout layout;
    layout.notes.push_back(array_->storage_text() + "; read through libhdf5, one thread at a time");
    return layout;
  }

  Blocks blocks(int64_t block_rows) const override {
    return Blocks::regular(rows(), 1, block_rows);
  }

  void lengths(std::span<const int64_t> wanted, int64_t* out) const override {
    const auto& all = lengths_.get([&] {
      std::vector<int64_t> lengths(rows(), string_row_bytes(field(), 0));
      visit(0, rows(), [&](int64_t row, std::span<char* const> texts) {
        for (const char* text : texts)
          lengths[row] += text ? std::ssize(std::string_view(text)) : 0;
      });
      return lengths;
    });
    for (const int64_t row : wanted) *out++ = all[row];
  }

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    for (const SourcePtr& source : sources_) job.watch(source);
    job.add([this, target, runs = std::vector(runs.begin(), runs.end())](Scratch&) {
      for (const Run& run : runs) {
        visit(run.row, run.row + run.count, [&](int64_t row, std::span<char* const> texts) {
          StringWriter writer(field(), target.rows, run.slot + row - run.row);
          for (const char* text : texts) writer.add(text ? text : "");
        });
      }
    });
  }

 private:
  template <class Visitor>
  void visit(int64_t begin, int64_t end, const Visitor& visit_row) const {
    const int64_t per_row = product(field().shape);
    for (int64_t row = begin; row < end && per_row > 0; row += kRowsAtOnce) {
      Shape count = array_->shape();
      count[0] = std::min(kRowsAtOnce, end - row);
      const Shape zeros(count.size());
      Shape start = zeros;
      start[0] = row;
      const auto release = [](std::vector<char*>* texts) {
        const Lock lock;
        for (char* text : *texts) H5free_memory(text);
      };
      std::vector<char*> texts(count[0] * per_row);
      const std::unique_ptr<std::vector<char*>, decltype(release)> guard(&texts, release);
      naming([&] { return origin(); },
             [&] {
               array_->read_through_library(members_, start, count, count, zeros,
                                            reinterpret_cast<std::byte*>(texts.data()));
               for (int64_t i = 0; i < count[0]; ++i) {
                 visit_row(row + i, std::span(texts).subspan(i * per_row, per_row));
               }
             });
    }
  }

  std::shared_ptr<const StoredArray> array_;
  std::vector<std::string> members_;
  std::vector<SourcePtr> sources_;
  Lazy<std::vector<int64_t>> lengths_;
};

}  // namespace

ColumnPtr library_strings(std::shared_ptr<const StoredArray> array,
                          std::vector<std::string> members) {
  Field field;
  field.kind = Kind::String;
  field.shape.assign(array->shape().begin() + 1, array->shape().end());
  const Shape inner = leaf_of(array->type(), members).dims;
  field.shape.insert(field.shape.end(), inner.begin(), inner.end());
  return std::make_shared<LibraryStrings>(std::move(field), std::move(array), std::move(members));
}

}  // namespace batchmill::hdf5
