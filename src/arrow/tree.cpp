#include "arrow/tree.h"

#include <memory>

namespace batchmill::arrow {
namespace {

// What one exported struct points to. A consumer may move a child away and keep it longer than its
// parent, so each has its own.
template <class Struct>
struct Holder {
  Holder(const Tree& tree, void (*export_part)(const Tree&, Struct*))
      : children(tree.children.size()) {
    for (size_t i = 0; i < children.size(); ++i) {
      export_part(tree.children[i], pointers.emplace_back(&children[i]));
    }
    if (!tree.dictionary.empty()) export_part(tree.dictionary[0], &dictionary);
  }

  std::vector<Owned<Struct>> children;
  std::vector<Struct*> pointers;
  Owned<Struct> dictionary;
};

struct TypeHolder : Holder<ArrowSchema> {
  using Holder::Holder;
  std::string format;
  std::string name;
};

struct DataHolder : Holder<ArrowArray> {
  using Holder::Holder;
  std::vector<Buffer> buffers;
  std::vector<const void*> addresses;
};

template <class Held, class Struct>
void hand_over(std::unique_ptr<Held> holder, Struct* out) {
  out->n_children = std::ssize(holder->pointers);
  out->children = holder->pointers.data();
  out->dictionary = holder->dictionary.release ? &holder->dictionary : nullptr;
  out->private_data = holder.release();
  out->release = [](Struct* self) {
    delete static_cast<Held*>(self->private_data);
    self->release = nullptr;
  };
}

}  // namespace

void export_type(const Tree& tree, ArrowSchema* out) {
  auto holder = std::make_unique<TypeHolder>(tree, export_type);
  holder->format = tree.format;
  holder->name = tree.name;
  *out = {.format = holder->format.c_str(),
          .name = holder->name.c_str(),
          .flags = ARROW_FLAG_NULLABLE | (tree.ordered ? ARROW_FLAG_DICTIONARY_ORDERED : 0)};
  hand_over(std::move(holder), out);
}

void export_data(const Tree& tree, ArrowArray* out) {
  auto holder = std::make_unique<DataHolder>(tree, export_data);
  holder->buffers = tree.buffers;
  for (const Buffer& buffer : tree.buffers) holder->addresses.push_back(buffer.get());
  *out = {.length = tree.length,
          .null_count = tree.null_count,
          .n_buffers = std::ssize(tree.buffers),
          .buffers = holder->addresses.data()};
  hand_over(std::move(holder), out);
}

}  // namespace batchmill::arrow
