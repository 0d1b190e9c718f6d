#include "formats/archives/file_set.h"

#include <algorithm>

#include "core/text.h"

namespace batchmill {

std::optional<std::string> choose_split(const FileSet& set, const OpenOptions& options,
                                        bool has_train, bool has_test) {
  std::vector<std::string> splits;
  if (has_train) splits.emplace_back("train");
  if (has_test) splits.emplace_back("test");
  if (!options.split) {
    if (set.named || splits.empty()) return {};
    return splits.front();
  }
  if (std::ranges::find(splits, *options.split) != splits.end()) return options.split;
  if (!splits.empty()) {
    fail<KeyError>("{}: {}", set.name, unknown_name("split", *options.split, splits));
  }
  // Files that were named one by one are the split, whatever they are called.
  if (set.named) return {};
  fail<KeyError>("{}: there is no split '{}', since no file has train, test or t10k in its name",
                 set.name, *options.split);
}

std::vector<std::string> choose_fields(const FileSet& set, const OpenOptions& options,
                                       const std::vector<std::string>& names) {
  if (!options.fields) return names;
  std::vector<std::string> chosen;
  try {
    for (const size_t index : select_names(names, *options.fields)) chosen.push_back(names[index]);
  } catch (const KeyError& error) {
    fail<KeyError>("{}: {}", set.name, error.what());
  }
  return chosen;
}

}  // namespace batchmill
