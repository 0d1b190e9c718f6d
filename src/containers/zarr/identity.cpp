// An array's values lie in many files, any of which can change while its document stays as it was.

#include <atomic>

#include "containers/zarr/array.h"
#include "core/random.h"
#include "io/http.h"

namespace batchmill::zarr {
namespace {

// Without a listing, each file costs a request.
constexpr int64_t kMostAskedFiles = 10'000;
constexpr int kRequestsAtOnce = 32;

// Stands for all of an array's files in an Identity. They may be added in any order, and at once.
class AllFiles final : public ByteSource {
 public:
  void add(std::string_view key, std::string_view validator) {
    if (validator.empty()) give_up();
    digest_ += key_of_text(validator, key_of_text(key));
  }
  void give_up() { known_ = false; }

  std::string name() const override { return "chunks"; }
  int64_t size() const override { return 0; }
  void read(int64_t /*offset*/, std::span<std::byte> /*out*/) const override {}
  std::string validator() const override { return known_ ? std::to_string(digest_.load()) : ""; }

 private:
  std::atomic<uint64_t> digest_ = 0;
  std::atomic<bool> known_ = true;
};

// The first element of the file that has this number in C order.
Shape start_of_file(const Metadata& metadata, int64_t number) {
  Shape start(metadata.shape.size());
  for (size_t axis = start.size(); axis-- > 0;) {
    const int64_t files = ceil_div(metadata.shape[axis], metadata.file[axis]);
    start[axis] = number % files * metadata.file[axis];
    number /= files;
  }
  return start;
}

}  // namespace

Identity Array::present_identity() const {
  if (source->validator().empty()) return {};
  const Folder& folder = *place_.folder;
  AllFiles files;
  const auto ask_for_each = [&] {
    if (file_count() > kMostAskedFiles) return files.give_up();
    parallel_for(file_count(), kRequestsAtOnce, [&](int64_t number) {
      const std::string key = place_.path + metadata_.key_of(start_of_file(metadata_, number));
      if (const SourcePtr file = folder.open_to_read(key, 1)) files.add(key, stamp_of(*file));
    });
  };
  // A scalar's file has the name that the folder of another array's files has.
  const std::string prefix = metadata_.was_scalar ? "" : metadata_.key_prefix;
  try {
    folder.visit_stamps(place_.path + prefix,
                        [&](const std::string& key, const std::string& stamp) {
                          if (key[key.rfind('/') + 1] != '.') files.add(key, stamp);
                        });
  } catch (const CannotList&) {
    ask_for_each();
  } catch (const AccessDenied&) {
    ask_for_each();
  }
  return Identity::of("zarr", source, place_.path, files);
}

Identity Array::identity() const {
  bool is_fresh = false;
  const Identity& first = identity_.get([&] {
    is_fresh = true;
    return present_identity();
  });
  // What was learnt of the old chunks, such as a sparse matrix's offsets, is still in use.
  if (!is_fresh && !source->remote() && present_identity().version() != first.version()) {
    fail<FormatError>("{}: its chunks were changed after the store was opened; open it again",
                      origin);
  }
  return first;
}

}  // namespace batchmill::zarr
