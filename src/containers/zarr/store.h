#pragma once

// Zarr, versions 2 and 3. A *store* is a Folder with a subfolder for each group and array, which a
// JSON *document* there describes. A *key* is a file's path. An array's file holds one chunk, or is
// a *shard*: many chunks and an index of them.
//
// store.cpp gives the tree as a Node. metadata.h reads an array's document, array.h makes a
// StoredArray of that, and chunk_index.cpp finds its chunks. All else is src/chunked/.

#include <optional>
#include <vector>

#include "containers/node.h"
#include "io/folder.h"

namespace batchmill::zarr {

/// The store that is the folder, if it is one. A lone array is shown as a group with one child,
/// which has the folder's name.
std::optional<Node> open_root(const FolderPtr& folder);

/// The store at the top of a zip archive, or in its only folder, if there is one.
std::optional<Node> open_zipped_root(const FolderPtr& folder);

/// The AnnData stores in a collection that annbatch wrote, each as a root; none for other roots.
std::vector<Node> collection_parts(const Node& root);

}  // namespace batchmill::zarr
