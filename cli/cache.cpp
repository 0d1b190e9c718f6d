#include <algorithm>

#include "cache/cached_column.h"
#include "cache/fill.h"
#include "cache/format.h"
#include "command.h"
#include "core/host.h"
#include "dataset/table.h"
#include "formats/deferred/table_summary.h"
#include "opening.h"

namespace batchmill::cli {
namespace {

using cache::CacheFolder;

Json describe(const std::string& path) {
  const std::optional<cache::File> file = cache::File::open_to_read(path);
  const auto header = file ? cache::Header::of(*file) : std::nullopt;
  Json entry{{"source", nullptr}, {"rows", 0}, {"cached_rows", 0}};
  if (header) {
    entry = {{"source", std::string(header->label.begin(), std::ranges::find(header->label, '\0'))},
             {"rows", header->rows},
             {"cached_rows", cache::count_places(*file, *header)}};
  }
  entry["bytes"] = file ? file->size() : 0;
  entry["file"] = path;
  return entry;
}

void print_contents(const CacheFolder& folder, bool as_json) {
  std::vector<Json> entries;
  for (const std::string& path : folder.entry_paths()) entries.push_back(describe(path));
  std::ranges::sort(entries, {}, [](const Json& entry) {
    return entry.dump(-1, ' ', true, Json::error_handler_t::replace);
  });
  if (as_json) {
    return print_json({{"folder", folder.path()},
                       {"bytes", folder.used_bytes()},
                       {"default_size", or_null(folder.size())},
                       {"entries", entries}});
  }
  std::vector<std::vector<std::string>> rows{{"source", "rows", "size"}};
  int64_t fact_bytes = 0;
  for (const Json& entry : entries) {
    if (entry["source"] == std::string(deferred::kFactLabel)) {
      fact_bytes += entry["bytes"].get<int64_t>();
      continue;
    }
    rows.push_back({entry["source"].is_null() ? "(damaged, or of another format)" : entry["source"],
                    count_text(entry["cached_rows"]) + " of " + count_text(entry["rows"]),
                    bytes_text(entry["bytes"])});
  }
  if (fact_bytes > 0)
    rows.push_back({std::string(deferred::kFactLabel), "", bytes_text(fact_bytes)});
  if (!entries.empty()) print_table(rows);
  fmt::print("{} holds {}\n", printable(folder.path()), bytes_text(folder.used_bytes()));
}

Argument folder_argument(std::string& folder) {
  return {"folder", "The folder of the disk cache", &folder, true};
}

class List final : public Command {
 public:
  std::vector<Argument> arguments() override { return {folder_argument(folder_)}; }

  int run(bool as_json) override {
    print_contents(CacheFolder(folder_, std::nullopt), as_json);
    return 0;
  }

 private:
  std::string folder_;
};

class Clear final : public Command {
 public:
  std::vector<Argument> arguments() override { return {folder_argument(folder_)}; }

  int run(bool as_json) override {
    CacheFolder folder(folder_, std::nullopt);
    const int64_t bytes = folder.used_bytes();
    try {
      if (bytes > 0 || !folder.entry_paths().empty()) cache::Ledger(folder).remove_all();
    } catch (const WriteError& error) {
      fail<Error>("{}: {}", folder.path(), error.what());
    }
    if (as_json) {
      print_json({{"folder", folder.path()}, {"freed_bytes", bytes}});
    } else {
      fmt::print("freed {} in {}\n", bytes_text(bytes), printable(folder.path()));
    }
    return 0;
  }

 private:
  std::string folder_;
};

class Fill final : public Command {
 public:
  std::vector<Argument> arguments() override {
    std::vector<Argument> all = opening_.arguments(
        {{"--size", "The most that the folder may take; by default half the free space", &size_},
         {"-m,--memory", "The memory for decoded rows", &memory_},
         {"-q,--quiet", "Hide the progress", &quiet_}});
    all.insert(all.begin(), folder_argument(folder_));
    return all;
  }

  int run(bool as_json) override {
    const auto size = size_.empty() ? std::nullopt : std::optional(byte_size("--size", size_));
    const int64_t memory = byte_size("--memory", memory_);
    const auto folder = std::make_shared<CacheFolder>(folder_, size);
    OpenOptions options = opening_.options();
    if (!options.disk_cache) options.disk_cache = DiskCache{folder_, size};
    const Dataset dataset = open(opening_.sources(), options);
    Traffic traffic;
    for (const auto& [name, column] : dataset.table().columns) {
      const Layout layout = column->layout();
      if (layout.in_memory) continue;
      if (!cache::cached_column(folder, column, codec::Unselected::Drop)) {
        folder->keep_warning(cache::uncached_text(*column));
      }
      const int threads =
          layout.remote ? std::max(kRemoteThreads, usable_threads()) : usable_threads();
      cache::fill(folder, column, codec::Unselected::Drop,
                  {.memory = memory, .threads = threads, .progress = !quiet_}, traffic);
    }
    print_contents(CacheFolder(folder_, std::nullopt), as_json);
    if (const std::optional<std::string> problem = folder->take_warning()) throw Error(*problem);
    return 0;
  }

 private:
  static constexpr int kRemoteThreads = 16;

  std::string folder_;
  Opening opening_;
  std::string size_;
  std::string memory_ = "1GiB";
  bool quiet_ = false;
};

const Registration list("cache list", "Show what a disk cache holds", std::make_unique<List>());
const Registration fill("cache fill", "Decode files into a disk cache", std::make_unique<Fill>());
const Registration clear("cache clear", "Delete a disk cache's files", std::make_unique<Clear>());

}  // namespace
}  // namespace batchmill::cli
