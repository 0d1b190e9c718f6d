#pragma once

#include <functional>
#include <vector>

#include "formats/format.h"

/// Finds Zarr stores among the inputs. Wherever HDF5 files lie beside one, they come first.
namespace batchmill {

/// Sets `root` and `is_store` if the folder or file, whose head has been read, is a store.
void open_store(Input& input);

/// Whether it is a folder that was matched or met, and is yet to be identified.
inline bool is_unidentified_folder(const Input& input) {
  return input.folder && !input.format && !input.error;
}

/// Of what one source led to, takes out the stores that its other files come before: all of them
/// if one of those `holds_data`, and else a zip that lies unpacked beside itself.
void pass_over_stores(std::vector<Input>& inputs,
                      const std::function<bool(const Input&)>& holds_data);

/// The stores that a collection consists of; none for any other input.
std::vector<Input> collection_parts(const Input& input);

}  // namespace batchmill
