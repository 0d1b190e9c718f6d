#include "formats/deferred/file_opener.h"

#include <algorithm>

#include "containers/hdf5/object.h"
#include "core/held_messages.h"
#include "core/host.h"
#include "formats/cells/gene_table.h"
#include "formats/deferred/deferred_table.h"

namespace batchmill::deferred {
namespace {

// Up to this many files, the memory of their open fields does not matter.
constexpr size_t kMostKeptFiles = 64;

// All that a file's table depends on. Its name is in the origins of its columns.
Identity table_key(const Input& input, const OpenOptions& options) {
  Identity key = Identity::of("table", std::string_view(version()), input.source, input.name,
                              options.fields.has_value());
  if (options.fields) key.add(*options.fields);
  // The options that are left out here apply when the tables are united.
  const auto& [genes, gene_column, duplicate_genes, gene_mask, join_obs, source_field, modality,
               genome] = options.cells;
  key.add(join_obs);
  for (const std::optional<std::string>& text : {gene_column, modality, genome}) {
    key.add(Identity::of("option", text.has_value(), text.value_or("")));
  }
  return key;
}

cache::CacheFolderPtr folder_of(const OpenOptions& options) {
  const std::optional<DiskCache>& disk = options.disk_cache;
  return disk ? std::make_shared<cache::CacheFolder>(disk->folder, disk->size) : nullptr;
}

}  // namespace

const Format* remembered_format(const Input& input, const OpenOptions& options) {
  if (!options.disk_cache) return nullptr;
  const auto name = SummaryStore(folder_of(options)).load_format(table_key(input, options));
  const Format* format = name ? format_named(*name) : nullptr;
  return format && format->cell_entries ? format : nullptr;
}

FileOpener::FileOpener(const OpenOptions& options)
    : options_(std::make_shared<const OpenOptions>(options)), folder_(folder_of(options)) {
  if (folder_) summaries_.emplace(folder_);
}

Table FileOpener::open(const Input& input) { return open_as(input, options_); }

Table FileOpener::open(const Input& input, const OpenOptions& options) {
  // A deferred table keeps them, so the long lists that only uniting needs are left behind.
  OpenOptions own{.fields = options.fields, .cells = cells::file_options(options.cells)};
  own.cells.join_obs = options.cells.join_obs;
  return open_as(input, std::make_shared<const OpenOptions>(std::move(own)));
}

Table FileOpener::open_as(const Input& input, const std::shared_ptr<const OpenOptions>& options) {
  const Format& format = *input.format;
  const auto list = [&format, root = *input.root, options] {
    return format.cell_entries({.name = root.origin(), .root = root}, options->cells);
  };
  const bool is_many = files_ > kMostKeptFiles;
  // Opening a field again is little beside a pass over a CSC matrix, unless it takes requests.
  const auto closes = [&](const TableSummary& summary) {
    return is_many && !input.remote && std::ranges::any_of(summary.columns, [](const auto& one) {
             return one.layout.transposed;
           });
  };
  const Identity key = summaries_ && input.source ? table_key(input, *options) : Identity();
  if (auto summary = key.known() ? summaries_->load(key) : std::nullopt) {
    Backing backing{input.name, input.source, list, folder_, closes(*summary)};
    return deferred_table(*std::move(summary), std::move(backing));
  }

  cells::Entries entries;
  Table table;
  HeldMessages messages;
  messages.collect([&] {
    entries = format.cell_entries(input, options->cells);
    table = cells::select_entries(entries, *options, input.name);
  });
  messages.pass_on();
  // A summary would not repeat the messages, nor notice a change to another file.
  if (!(key.known() || is_many) || !messages.empty() || !hdf5::lies_in(*input.root, input.source))
    return table;
  std::optional<TableSummary> summary = summarize(table, format.name);
  if (!summary || !(key.known() || closes(*summary))) return table;
  if (key.known()) {
    input.source->check_unchanged();
    summaries_->store(key, *summary);
  }
  Backing backing{input.name, input.source, list, folder_, closes(*summary)};
  return deferred_table(*std::move(summary), std::move(backing), std::move(entries), table);
}

void FileOpener::warn_of_cache() const {
  if (const auto message = folder_ ? folder_->take_warning() : std::nullopt) warn(*message);
}

}  // namespace batchmill::deferred
