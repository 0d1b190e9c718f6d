#pragma once

// The classic image sets, CIFAR and IDX (MNIST and its kin), which are decoded into memory whole.
//
// Each spreads a dataset over several files, loose or in an archive: a *FileSet*. A *split* is the
// part for training or for testing, and an *edition* one of the forms that CIFAR is published in.
// archive_formats.cpp gathers the files, cifar_table.cpp and idx_table.cpp choose among them, and
// cifar.h and idx.h parse bytes.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "batchmill/open.h"
#include "dataset/table.h"

namespace batchmill {

/// Files that together hold a dataset, each with a part of its rows or of its fields.
struct FileSet {
  /// What messages call them all.
  std::string name;
  std::vector<SourcePtr> files;
  /// Whether the user named each one, so that all are wanted and no other is missed. Otherwise
  /// they are what an archive or a folder has, and a split must be whole.
  bool named = false;
};

/// "train" or "test": the split asked for, else the first that is there, unless the files were
/// named. Unset means all files. Throws KeyError if the split asked for is not there.
std::optional<std::string> choose_split(const FileSet& set, const OpenOptions& options,
                                        bool has_train, bool has_test);

/// Those of `names` that the options select, in the order asked for.
std::vector<std::string> choose_fields(const FileSet& set, const OpenOptions& options,
                                       const std::vector<std::string>& names);

/// Whether a file of this name belongs to an edition of CIFAR, and whether it holds images.
bool is_cifar_name(std::string_view base_name);
bool is_cifar_batch_name(std::string_view base_name);

bool is_cifar(const FileSet& set);
Table open_cifar(const FileSet& set, const OpenOptions& options);

/// Whether a file is named as MNIST's are, such as "t10k-images-idx3-ubyte.gz".
bool is_idx_name(std::string_view base_name);

/// The number of axes of an IDX file, gzipped or not; 0 for any other file.
int idx_axes(const ByteSource& source);

/// Whether some file is IDX, and all that the user named are.
bool is_idx(const FileSet& set);
Table open_idx(const FileSet& set, const OpenOptions& options);

}  // namespace batchmill
