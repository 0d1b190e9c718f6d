#include "command.h"

#include <algorithm>

#include "batchmill/loader.h"
#include "core/text.h"

namespace batchmill::cli {

std::vector<Argument> Opening::arguments(std::vector<Argument> more) {
  more.insert(
      more.begin(),
      {{"files", "Paths, globs, folders or URLs", &files, true},
       {"-f,--fields", "The fields to read, separated by commas", &fields},
       {"--group", "HDF5, Zarr: a group, or a pattern whose matches are concatenated", &group},
       {"--split", "Archives: train or test", &split},
       {"--genes", "AnnData: same, inner or outer", &genes},
       {"--cache", "A disk cache for what is learned about single-cell files", &cache},
       {"--dtype", "Flat token files: the tokens' type, such as uint16", &dtype},
       {"--header-bytes", "Flat token files: the bytes before the first token", &header_bytes},
       {"--sequence-length", "Flat token files: the tokens in a row", &sequence_length},
       {"--separator", "Flat token files: the token that ends a row", &separator},
       {"--allow-outside-links", "Follow links out of a file's folder", &allow_outside_links},
       {"--requester-pays", "Pay where a bucket charges its readers", &requester_pays}});
  return more;
}

OpenOptions Opening::options() const {
  OpenOptions options;
  if (!fields.empty()) options.fields = fields;
  if (!split.empty()) options.split = split;
  if (!group.empty()) options.group = group;
  if (!genes.empty()) {
    options.cells.genes = choice<GeneJoin>(
        "--genes", genes,
        {{"same", GeneJoin::Same}, {"inner", GeneJoin::Inner}, {"outer", GeneJoin::Outer}});
  }
  if (!cache.empty()) options.disk_cache = DiskCache{cache};
  try {
    if (!dtype.empty()) options.dtype = parse_dtype(dtype);
  } catch (const TypeError& error) {
    fail<UsageError>("--dtype: {}", error.what());
  }
  options.header_bytes = at_least("--header-bytes", header_bytes, 0);
  if (sequence_length) options.sequence_length = at_least("--sequence-length", *sequence_length, 1);
  options.separator = separator;
  options.allow_outside_links = allow_outside_links;
  options.requester_pays = requester_pays;
  return options;
}

std::int64_t at_least(std::string_view option, std::int64_t value, std::int64_t least) {
  if (value < least) fail<UsageError>("expected {} or more for {}, found {}", least, option, value);
  return value;
}

std::int64_t byte_size(std::string_view option, const std::string& text) {
  try {
    return parse_bytes(text);
  } catch (const ValueError& error) {
    fail<UsageError>("{}: {}", option, error.what());
  }
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:{}}", printable(row[i]), widths[i] + 2);
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace batchmill::cli
