#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "batchmill/dataset.h"

/// Datasets by name, downloaded once and verified on every use.
namespace batchmill::catalog {

/// One file of a dataset.
struct Resource {
  /// Its name in the dataset's folder, and on a mirror.
  std::string name;
  /// Tried in order. Each is an http, https, s3 or gs URL of the file, or a path.
  std::vector<std::string> urls;
  /// 64 hexadecimal digits.
  std::string sha256;
  /// In bytes.
  std::optional<std::int64_t> size;
};

struct Split {
  std::string name;
  /// The names of the resources that it needs.
  std::vector<std::string> files;
  std::optional<std::int64_t> rows;
};

struct Info {
  std::string name;
  std::string description;
  std::string homepage;
  std::string citation;
  /// The names of the classes, by field.
  std::map<std::string, std::vector<std::string>> categories;
  std::vector<Split> splits;
  std::vector<Resource> resources;
};

/// Makes a split from the paths of its files, which come in the order of `Split::files`.
using Reader =
    std::function<Dataset(const std::vector<std::string>& paths, const std::string& split)>;

struct Options {
  /// The folder that holds a folder for each dataset. Unset means BATCHMILL_HOME, else "batchmill"
  /// in the XDG cache.
  std::optional<std::string> root;
  /// Folders, as URLs or paths, that are tried before the dataset's own URLs.
  std::vector<std::string> mirrors;
  /// Trust files that are already there. Downloads are verified all the same.
  bool skip_integrity_check = false;
  /// Show the progress of downloads on stderr.
  bool progress = true;
};

/// The names of the built-in and the registered datasets, sorted.
std::vector<std::string> list_datasets();

/// Downloads nothing. Throws KeyError, which lists the choices.
Info info(const std::string& name);

/// Makes sure that the files of a split, or else of all splits, are on disk. Returns their paths.
std::vector<std::string> fetch(const std::string& name,
                               const std::optional<std::string>& split = {},
                               const Options& options = {});

Dataset load(const std::string& name, const std::string& split = "train",
             const Options& options = {});

/// Adds a dataset for the life of this process. With no splits, all its resources make up "train".
/// With no reader, they are opened as by `open`. A name in use is a ValueError unless `replace`.
void register_dataset(Info info, Reader reader = {}, bool replace = false);

}  // namespace batchmill::catalog
