// Which files are read, of a folder that holds several kinds.

#include <algorithm>
#include <array>
#include <set>

#include "core/host.h"
#include "core/text.h"
#include "formats/archives/file_set.h"
#include "formats/arrays/array_formats.h"
#include "formats/cells/matrix_market.h"
#include "io/http.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

// In the order of precedence. Other data comes before all of them.
enum class Family : std::uint8_t { FlatTokens, MatrixMarket, Megatron, Parquet, NumPy, Other };

Family family_of(const Input& input) {
  if (!input.source) return Family::Other;
  if (input.holds_tokens) return Family::FlatTokens;
  if (input.numpy) return Family::NumPy;
  if (input.root) return Family::Other;
  if (cells::is_matrix_market(input)) return Family::MatrixMarket;
  if (is_megatron(input.head)) return Family::Megatron;
  return is_parquet(input.head) ? Family::Parquet : Family::Other;
}

std::string extension_of(const std::string& name) {
  return name.substr(std::min(name.rfind('.'), name.size()));
}

// Whether another of the files, which have these `names`, stands for it.
bool is_companion(const Input& file, const std::set<std::string>& names, bool any_matrix) {
  const std::string& name = file.name;
  const Family family = family_of(file);
  if (family == Family::MatrixMarket) {
    return name.ends_with(".gz") && names.contains(name.substr(0, name.size() - 3));
  }
  // Spark and Dask gather their shards' footers in these.
  if (family == Family::Parquet) return names.size() > 1 && name.ends_with("_metadata");
  if (family != Family::Other || !file.source || file.root) return false;
  return (name.ends_with(".bin") && names.contains(name.substr(0, name.size() - 3) + "idx")) ||
         (any_matrix && cells::is_list_of_names(name));
}

// STARsolo keeps other counts of the same cells beside its matrix.
void keep_counts(std::vector<Input>& inputs) {
  const auto is_counts = [](const Input& file) { return cells::is_named_as_counts(file.name); };
  const bool any = std::ranges::any_of(inputs, is_counts);
  std::vector<std::string> skipped;
  std::erase_if(inputs, [&](const Input& file) {
    if (!any || is_counts(file) || family_of(file) != Family::MatrixMarket) return false;
    skipped.push_back(file.name);
    return true;
  });
  if (skipped.empty()) return;
  warn(fmt::format("{}: skipped, as only files named *matrix.mtx are read from this folder",
                   join(skipped, ", ", 5)));
}

// Of the files of no known format, those that would be shards if they were unpacked or complete.
void warn_of_unready(const std::vector<Input>& inputs, const std::set<std::string>& extensions) {
  constexpr std::array kUnready{".gz",  ".bz2",  ".xz",         ".zst",       ".lz4",
                                ".zip", ".part", ".crdownload", ".incomplete"};
  const auto bare = [&](std::string name) {
    while (std::ranges::count(kUnready, extension_of(name)) > 0) name.resize(name.rfind('.'));
    return name;
  };
  std::set<std::string> read;
  for (const Input& input : inputs) {
    if (family_of(input) != Family::Other) read.insert(bare(input.name));
  }
  std::vector<std::string> skipped;
  for (const Input& input : inputs) {
    const std::string name = bare(input.name);
    if (name == input.name || read.contains(name)) continue;
    if (extensions.contains(extension_of(name))) skipped.push_back(input.name);
  }
  if (skipped.empty()) return;
  warn(fmt::format("skipped {}: named like the folder's data, but compressed or incomplete",
                   join(skipped, ", ", 5)));
}

// `inputs` were all met in one folder.
void keep_first_family(std::vector<Input>& inputs,
                       const std::function<bool(const Input&)>& holds_data) {
  const bool others = std::ranges::any_of(inputs, [&](const Input& input) {
    if (family_of(input) != Family::Other) return false;
    if (!input.source) return true;
    const std::string name = base_name(*input.source);
    return is_cifar_name(name) || is_idx_name(name) || holds_data(input);
  });
  const Family first =
      others ? Family::Other : family_of(*std::ranges::min_element(inputs, {}, family_of));
  std::vector<std::string> skipped;
  std::erase_if(inputs, [&](const Input& input) {
    const Family own = family_of(input);
    if (own == first || own == Family::Other) return false;
    skipped.push_back(input.name);
    return true;
  });
  if (!skipped.empty()) {
    notice(fmt::format("{}: skipped, as the folder's other data comes first; to read it, name it",
                       join(skipped, ", ", 5)));
  }
  if (others) return;
  if (first == Family::MatrixMarket) {
    warn_of_unready(inputs, {".mtx"});
    return keep_counts(inputs);
  }
  // A shard whose first bytes are damaged must not pass for a stray file.
  std::set<std::string> extensions;
  if (first == Family::Megatron) extensions.insert(".bin");
  for (const Input& input : inputs) {
    if (family_of(input) == first) extensions.insert(extension_of(base_name(*input.source)));
  }
  warn_of_unready(inputs, extensions);
  for (Input& input : inputs) {
    const std::string own = extension_of(base_name(*input.source));
    const bool is_shard = !own.empty() && own != ".gz" && extensions.contains(own);
    if (is_shard || family_of(input) == first) input.incidental = false;
  }
}

}  // namespace

void settle_precedence(std::vector<Input>& inputs,
                       const std::function<bool(const Input&)>& holds_data) {
  std::set<std::string> names;
  bool any_matrix = false;
  for (const Input& input : inputs) {
    if (family_of(input) != Family::Other) names.insert(input.name);
    any_matrix |= family_of(input) == Family::MatrixMarket;
  }
  if (names.empty()) return;
  const std::vector<Input> all = inputs;
  std::erase_if(inputs, [&](const Input& file) { return is_companion(file, names, any_matrix); });
  if (inputs.empty()) inputs = all;
  if (inputs[0].incidental) keep_first_family(inputs, holds_data);
  if (std::ranges::any_of(inputs, cells::is_matrix_market)) cells::warn_of_lost_matrices(all);
}

SourcePtr file_of_prefix(const std::string& prefix, const RemoteOptions& options) {
  const bool is_open = prefix.find_last_of("_-.") + 1 == prefix.size();
  // Each guess at a URL is a request, so it has to look like a prefix.
  const bool is_url = !scheme_of(prefix).empty();
  if (prefix.empty() || (is_url && (!is_open || prefix.find('?') != prefix.npos))) return nullptr;
  for (const char* rest :
       {"matrix.mtx", "matrix.mtx.gz", "_matrix.mtx", "_matrix.mtx.gz", ".idx"}) {
    if (is_open && rest[0] != 'm') break;
    try {
      return open_source(prefix + rest, options);
    } catch (const FileNotFoundError&) {
      continue;
    } catch (const AccessDenied&) {
      continue;  // That is how S3 answers a wrong guess.
    }
  }
  return nullptr;
}

}  // namespace batchmill
