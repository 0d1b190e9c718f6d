#include "containers/hdf5/heap_reads.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/dtype.h"

namespace batchmill::hdf5 {
namespace {

using Form = HeapValues::Form;

// libhdf5 makes no collection smaller than the first, and grows none past the second. A larger one
// was made for a single object.
constexpr int64_t kLeastCollection = 4 * kKiB;
constexpr int64_t kMostSharedCollection = 64 * kKiB;

struct HeapRequest {
  const HeapValues* values;
  Target target;
  bool is_plain_copy;
};

// Consecutive values of one column that lie in one collection.
struct Stretch {
  int64_t address;
  const HeapRequest* request;
  const HeapRecords::Page* page;
  std::uint32_t first;
  std::uint32_t count;
  /// Of the first value: its row, its slot, and the element of the target at which it starts.
  int64_t row;
  int64_t slot;
  int64_t element;
  /// What its objects take in the collection.
  int64_t bytes;
};

struct Collection {
  int64_t address;
  /// Its size is known only once it is read, so this is a guess.
  int64_t end;
  std::span<const Stretch> stretches;
};

// Copies one element's numbers, and returns where the next one's go.
std::byte* gather_items(const Leaf& item, size_t axis, const std::byte* in, std::byte* out) {
  if (axis == item.dims.size()) return std::copy_n(in, item.type.size, out);
  for (int64_t i = 0; i < item.dims[axis]; ++i) {
    out = gather_items(item, axis + 1, in + i * item.steps[axis], out);
  }
  return out;
}

void store(const HeapRequest& request, const std::byte* in, int64_t length, int64_t element,
           Scratch& scratch) {
  const HeapValues& values = *request.values;
  const Rows& rows = request.target.rows;
  if (request.is_plain_copy) {
    std::memcpy(rows.values.get() + element * values.element_bytes, in,
                length * values.element_bytes);
    scratch.traffic.used += length * values.element_bytes;
    return;
  }
  const Type& type = values.item.type;
  const int64_t bytes = length * rows.width * type.size;
  scratch.traffic.used += bytes;
  if (type.swapped || rows.width * type.size != values.element_bytes) {
    std::byte* const packed = scratch.decoded.take(bytes).data();
    std::byte* out = packed;
    for (int64_t i = 0; i < length; ++i) {
      out = gather_items(values.item, 0, in + i * values.element_bytes + values.item.offset, out);
    }
    if (type.swapped) swap_bytes(packed, type.dtype, length * rows.width);
    in = packed;
  }
  request.target.put(element * rows.width, in, type.dtype, length * rows.width);
}

// Calls `copy(index, length, element)` for each value that is not empty.
template <class Copy>
void visit_values(const Stretch& stretch, const Copy& copy) {
  const HeapValues& values = *stretch.request->values;
  const Rows& rows = stretch.request->target.rows;
  const int64_t frame = values.form == Form::FramedStrings ? 4 : 0;
  const int64_t per_row = values.records.per_row();
  int64_t i = 0;
  naming(
      [&] {
        return fmt::format("{}: row {}", values.records.stored().origin(),
                           stretch.row + (stretch.first % per_row + i) / per_row);
      },
      [&] {
        for (int64_t element = stretch.element; i < stretch.count; ++i) {
          const int64_t length = stretch.page->lengths[stretch.first + i];
          element += frame;
          if (length == 0) continue;
          copy(HeapRecords::index_of(stretch.page->places[stretch.first + i]), length, element);
          if (values.form == Form::String) {
            // Some writers store the terminator too, and libhdf5's callers never see past it.
            const auto* text = reinterpret_cast<const char*>(rows.values.get()) + element;
            rows.sizes()[stretch.slot + i] = static_cast<int64_t>(strnlen(text, length));
          }
          element += length;
        }
      });
}

void require_size(int64_t found, int64_t expected, size_t index, int64_t address) {
  if (found == expected) return;
  fail<Damage>("expected {} bytes in object {} of the heap at byte {}, found {}", expected, index,
               address, found);
}

class HeapCollector final : public ReadJob::Collector {
 public:
  explicit HeapCollector(const ByteSource& /*shared_by*/) {}

  void request(const HeapValues& values, std::span<const Run> runs, const Target& target) {
    heap_ = &values.heap;
    const Type& type = values.item.type;
    const bool plain =
        values.form != Form::Sequence || (target.takes_raw(type.dtype) && !type.swapped &&
                                          target.rows.width * type.size == values.element_bytes);
    const HeapRequest& request = requests_.emplace_back(HeapRequest{&values, target, plain});
    const int64_t page_rows = values.records.page_rows();
    for_each_piece(
        runs, [&](int64_t row) { return page_rows - row % page_rows; },
        [&](Run piece) { add_stretches(request, piece); });
  }

  void add_tasks(ReadJob& job) override {
    std::ranges::sort(stretches_, {}, &Stretch::address);
    find_collections();
    // Each read is a task, but local ones share a task until it is worth scheduling.
    const int64_t most = job.read_bytes();
    const bool remote = heap_->source->remote();
    std::vector<std::span<const Collection>> reads;
    int64_t bytes = 0;
    for (std::span<const Collection> rest = collections_; !rest.empty();) {
      const auto read = rest.first(neighbours(rest, most));
      rest = rest.subspan(read.size());
      reads.push_back(read);
      bytes += read.back().end - read[0].address;
      if (!remote && bytes < most / 2 && !rest.empty()) continue;
      bytes = 0;
      job.add([this, most, reads = std::exchange(reads, {})](Scratch& scratch) {
        try {
          std::vector<Bytes> objects;
          for (const auto& one : reads) fetch(one, most, objects, scratch);
        } catch (const FormatError&) {
          // A file that changed under us looks damaged, but the change is the cause to report.
          heap_->source->check_unchanged();
          throw;
        }
      });
    }
  }

 private:
  void add_stretches(const HeapRequest& request, const Run& run) {
    const HeapValues& values = *request.values;
    const HeapRecords::Page& page = values.records.page_of(run.row);
    const int64_t per_row = values.records.per_row();
    const int64_t first = values.records.first_of(run.row);
    const int64_t frame = values.form == Form::FramedStrings ? 4 : 0;
    const int64_t header = heap_->format.header_bytes();
    int64_t element = request.target.rows.offsets()[run.slot];
    Stretch* open = nullptr;
    for (int64_t i = 0; i < run.count * per_row; ++i) {
      const int64_t length = page.lengths[first + i];
      if (length > 0) {
        const int64_t address = HeapRecords::address_of(page.places[first + i]);
        const auto at = static_cast<std::uint32_t>(first + i);
        if (!open || open->address != address) {
          open = &stretches_.emplace_back(Stretch{address, &request, &page, at, 0,
                                                  run.row + i / per_row, run.slot + i / per_row,
                                                  element, 0});
        }
        open->count = at + 1 - open->first;
        open->bytes += header + HeapFormat::padded(length * values.element_bytes);
      }
      element += frame + length;
    }
  }

  void find_collections() {
    // A second request costs a server's client more than fetching any shared collection whole.
    const int64_t least = heap_->source->remote() ? kMostSharedCollection : kLeastCollection;
    for (size_t begin = 0, end = 0; begin < stretches_.size(); begin = end) {
      const int64_t address = stretches_[begin].address;
      int64_t bytes = 0;
      int64_t largest = 0;
      for (; end < stretches_.size() && stretches_[end].address == address; ++end) {
        bytes += stretches_[end].bytes;
        largest = std::max(largest, stretches_[end].bytes);
      }
      // Rows that are asked for several times must not inflate the guess.
      bytes = std::max(largest, std::min(bytes, kMostSharedCollection));
      const int64_t next =
          end < stretches_.size() ? stretches_[end].address : heap_->source->size();
      const int64_t guess = std::max(least, bytes + heap_->format.header_bytes());
      collections_.push_back({address, std::min(next, address + guess),
                              std::span(stretches_).subspan(begin, end - begin)});
    }
  }

  // How many of these to fetch in one read.
  size_t neighbours(std::span<const Collection> collections, int64_t most) const {
    const int64_t gap = cheap_gap(*heap_->source);
    size_t count = 1;
    while (count < collections.size() &&
           collections[count].address <= collections[count - 1].end + gap &&
           collections[count].end - collections[0].address <= most) {
      ++count;
    }
    return count;
  }

  Bytes read(int64_t address, std::span<std::byte> out, Scratch& scratch) const {
    heap_->source->read(address, out);
    scratch.traffic.read += std::ssize(out);
    scratch.traffic.decoded += std::ssize(out);
    return out;
  }

  int64_t checked_size(const Collection& collection, Bytes start) const {
    const int64_t size = collection_size(start, heap_->format);
    if (size > heap_->source->size() - collection.address) {
      fail<Damage>("a heap collection of {} bytes goes past the end of the file", size);
    }
    return size;
  }

  static std::string origin_of(const Collection& collection) {
    const Stretch& stretch = collection.stretches[0];
    return fmt::format("{}: row {}, in the heap at byte {}",
                       stretch.request->values->records.stored().origin(), stretch.row,
                       collection.address);
  }

  void fetch(std::span<const Collection> collections, int64_t most, std::vector<Bytes>& objects,
             Scratch& scratch) const {
    const int64_t begin = collections[0].address;
    const int64_t bytes = collections.back().end - begin;
    if (bytes > std::max(most, 2 * kMostSharedCollection) &&
        fetch_in_parts(collections[0], most, scratch)) {
      return;
    }
    const Bytes fetched = read(begin, scratch.stored.take(bytes), scratch);
    for (const Collection& collection : collections) {
      naming([&] { return origin_of(collection); },
             [&] {
               Bytes own = fetched.subspan(collection.address - begin);
               if (const int64_t size = checked_size(collection, own); size > std::ssize(own)) {
                 const std::span<std::byte> whole = scratch.spare.take(size);
                 std::ranges::copy(own, whole.begin());
                 read(collection.address + std::ssize(own), whole.subspan(own.size()), scratch);
                 own = whole;
               }
               parse_collection(own, heap_->format, objects);
             });
      for (const Stretch& stretch : collection.stretches) {
        const int64_t element_bytes = stretch.request->values->element_bytes;
        visit_values(stretch, [&](size_t index, int64_t length, int64_t element) {
          const Bytes object = index < objects.size() ? objects[index] : Bytes();
          require_size(std::ssize(object), length * element_bytes, index, collection.address);
          store(*stretch.request, object.data(), length, element, scratch);
        });
      }
    }
  }

  // A value may have gigabytes, which must not pass through the scratch whole. Returns false unless
  // the collection holds just one object.
  bool fetch_in_parts(const Collection& collection, int64_t most, Scratch& scratch) const {
    const HeapFormat& format = heap_->format;
    const int64_t headers = 2 * format.header_bytes();
    const Bytes start = read(collection.address, scratch.stored.take(headers), scratch);
    ObjectHeader object;
    const int64_t room = naming([&] { return origin_of(collection); },
                                [&] {
                                  const int64_t size = checked_size(collection, start);
                                  object = parse_object_header(start.subspan(headers / 2), format);
                                  return size - headers;
                                });
    if (HeapFormat::padded(object.size) != room) return false;
    for (const Stretch& stretch : collection.stretches) {
      const int64_t element_bytes = stretch.request->values->element_bytes;
      const int64_t step = std::max<int64_t>(1, most / element_bytes);
      visit_values(stretch, [&](size_t index, int64_t length, int64_t element) {
        require_size(std::cmp_equal(index, object.index) ? object.size : 0, length * element_bytes,
                     index, collection.address);
        for (int64_t done = 0; done < length; done += step) {
          const int64_t count = std::min(step, length - done);
          const Bytes part = read(collection.address + headers + done * element_bytes,
                                  scratch.stored.take(count * element_bytes), scratch);
          store(*stretch.request, part.data(), count, element + done, scratch);
        }
      });
    }
    return true;
  }

  const Heap* heap_ = nullptr;
  std::deque<HeapRequest> requests_;
  std::vector<Stretch> stretches_;
  std::vector<Collection> collections_;
};

}  // namespace

void request_heap_values(const HeapValues& values, std::span<const Run> runs, const Target& target,
                         ReadJob& job) {
  job.watch(values.heap.source);
  job.collector<HeapCollector>(*values.heap.source).request(values, runs, target);
}

}  // namespace batchmill::hdf5
