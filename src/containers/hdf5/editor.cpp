#include "containers/hdf5/editor.h"

#include <algorithm>

#include "containers/hdf5/driver.h"
#include "containers/hdf5/packed_value.h"
#include "containers/hdf5/whole_value.h"

namespace batchmill::hdf5 {
namespace {

constexpr std::string_view kWriting = "write it";

// In the oldest format, an attribute is one message in a header, and its size has 16 bits.
constexpr int64_t kMostAttributeBytes = 65535;

bool is_one_string(const StoredValue& value) {
  const auto* text = std::get_if<Text>(&value);
  return text && text->width == 0 && text->shape.empty();
}

void remove_attribute(hid_t group, const std::string& name) {
  if (check(H5Aexists(group, name.c_str()), kWriting) > 0) {
    check(H5Adelete(group, name.c_str()), kWriting);
  }
}

void write_attribute(hid_t group, const std::string& name, const StoredValue& value) {
  const PackedValue packed = pack(value);
  const int64_t bytes = product(packed.shape) * static_cast<int64_t>(H5Tget_size(packed.type));
  remove_attribute(group, name);
  const Handle space = make_space(packed.shape);
  const hid_t id = H5Acreate2(group, name.c_str(), packed.type, space, H5P_DEFAULT, H5P_DEFAULT);
  if (id < 0 && bytes + std::ssize(name) > kMostAttributeBytes / 2) {
    fail<ValueError>("its {} bytes, with its name and type, are over the {} of one attribute",
                     bytes, kMostAttributeBytes);
  }
  const Handle attribute(id, kWriting);
  if (bytes > 0) check(H5Awrite(attribute, packed.type, packed.bytes.get()), kWriting);
}

void create_object(hid_t group, const std::string& path, const StoredValue* value) {
  const Handle link(H5Pcreate(H5P_LINK_CREATE), kWriting);
  check(H5Pset_create_intermediate_group(link, 1), kWriting);
  if (std::ranges::any_of(path, [](unsigned char byte) { return byte > 127; })) {
    check(H5Pset_char_encoding(link, H5T_CSET_UTF8), kWriting);
  }
  const Handle creation(H5Pcreate(value ? H5P_DATASET_CREATE : H5P_GROUP_CREATE), kWriting);
  check(H5Pset_obj_track_times(creation, false), kWriting);
  if (!value) {
    const Handle created(H5Gcreate2(group, path.c_str(), link, creation, H5P_DEFAULT), kWriting);
    return;
  }
  const PackedValue packed = pack(*value);
  const Handle dataset(H5Dcreate2(group, path.c_str(), packed.type, make_space(packed.shape), link,
                                  creation, H5P_DEFAULT),
                       kWriting);
  if (product(packed.shape) == 0) return;
  check(H5Dwrite(dataset, packed.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed.bytes.get()),
        kWriting);
}

}  // namespace

Editor::Editor(WritablePtr bytes) : bytes_(std::move(bytes)) {
  if (bytes_->size() == 0) naming([&] { return bytes_->name(); }, [&] { apply({}); });
}

// libhdf5 puts a string into a heap block that it has seen since it opened the file, or else into a
// new one of 4 KiB. Reading the last string shows it the block that has room.
void Editor::recall_heap(hid_t file) const {
  const auto& [path, name] = *last_text_;
  read_attribute_of(Handle(H5Oopen(file, path.c_str(), H5P_DEFAULT), kWriting), name, file);
}

void Editor::apply(const Edit& edit) {
  const auto text = std::ranges::find_if(
      edit.attributes, [](const auto& attribute) { return is_one_string(*attribute.second); });
  const bool has_text = text != edit.attributes.end();
  Transaction transaction(*bytes_);
  {
    const Lock lock;
    const Handle file = open_for_writing(transaction);
    const Handle group(H5Oopen(file, edit.group.c_str(), H5P_DEFAULT), kWriting);
    if (has_text && last_text_) recall_heap(file);
    for (const std::string& name : edit.remove_attributes) remove_attribute(group, name);
    for (const auto& [name, value] : edit.attributes) write_attribute(group, name, *value);
    if (!edit.create.empty()) create_object(group, edit.create, edit.array);
    // A handle closes in silence, so this is where a failure to write the metadata shows.
    check(H5Fflush(file, H5F_SCOPE_LOCAL), kWriting);
  }
  transaction.commit();
  if (has_text) last_text_.emplace(edit.group, text->first);
}

}  // namespace batchmill::hdf5
