#include "batchmill/open.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "dataset/uneven_rows.h"
#include "formats/cells/cell_formats.h"
#include "formats/cells/like.h"
#include "formats/deferred/file_opener.h"
#include "formats/inputs.h"
#include "formats/parts.h"
#include "formats/source_options.h"
#include "formats/tables/doubts.h"
#include "formats/tables/episodes.h"

namespace batchmill {
namespace {

using PerSource = std::map<size_t, SourceOptions>;

// Takes them out of the options, of which each file may keep a copy.
PerSource take_per_source(OpenOptions& options) { return std::exchange(options.per_source, {}); }

void require_sources(const OpenOptions& options, size_t count) {
  if (options.per_source.empty() || options.per_source.rbegin()->first < count) return;
  fail<ValueError>("per_source has options for source {}, but there are only {} sources",
                   options.per_source.rbegin()->first, count);
}

// `split` is the name under which its source was given, if any.
Table open_input(const Input& input, OpenOptions options, std::string_view split) {
  const Format* format = input.format;
  if (!format) return {};
  // An archive or folder holds all splits, and would give its default one under any name.
  if (!options.split && format->split_named) {
    options.split = format->split_named(input, std::string(split));
  }
  return format->open(input, options);
}

// What a call to `open` gives for one list of sources, or for one split.
struct Listed {
  const std::vector<Input>& inputs;
  const PerSource& per_source;
  size_t first_source = 0;
  std::string_view split;

  const SourceOptions* options_of(const Input& input) const {
    for (const Input& file : input.files) {
      if (options_of(file) == options_of(input.files[0])) continue;
      fail<ValueError>("{}: these files are read together, so none can have options of its own",
                       input.name);
    }
    const auto found = per_source.find(first_source + input.source_number);
    return found == per_source.end() ? nullptr : &found->second;
  }
};

void add_inputs(Parts& parts, deferred::FileOpener& opener, const Listed& listed,
                const OpenOptions& options) {
  if (options.fields && options.fields->empty()) fail<ValueError>("expected at least one field");
  opener.expect(listed.inputs.size());
  std::vector<Part> files;
  files.reserve(listed.inputs.size());
  for (const Input& input : listed.inputs) {
    const Format* format = input.format;
    if (format) check_options(input, options);
    const bool may_defer = deferred::FileOpener::takes(input);
    const SourceOptions* own = listed.options_of(input);
    const auto open_part = [&, may_defer, own](const OpenOptions& shared) {
      if (!own) return may_defer ? opener.open(input) : open_input(input, shared, listed.split);
      return open_with(*own, shared, input.name, [&](const OpenOptions& mine) {
        if (input.format) check_options(input, mine);
        return may_defer ? opener.open(input, mine) : open_input(input, mine, listed.split);
      });
    };
    files.push_back(
        {input.name, open_part, !format || format->shares_fields, input.remote, may_defer});
    if (!format || !format->other_fields || own) continue;
    files.back().others = [&](const Table& table) {
      return input.format->other_fields(input, options, table);
    };
  }
  parts.add(files);
  opener.warn_of_cache();
}

// The caller may never have typed the name of the field that a file lacks.
void advising_on_like(const OpenOptions& given, const std::function<void()>& open) {
  try {
    open();
  } catch (const KeyError& error) {
    if (!given.like || given.fields) throw;
    fail<KeyError>(
        "{}. With like=, a file needs each of its fields, unless fields= names fewer or "
        "join_obs=\"outer\" lets obs columns be missing",
        error.what());
  }
}

bool are_plain_tables(const std::vector<Input>& inputs) {
  return std::ranges::all_of(
      inputs, [](const Input& input) { return !input.format || input.format->takes("group"); });
}

// Other data has other episodes, which `like` cannot know.
void free_episodes_from_like(OpenOptions& options) {
  if (!options.like || !options.episode_field) return;
  std::vector<Field> fields = options.like->fields();
  std::erase_if(fields, [&](const Field& field) { return field.name == options.episode_field; });
  options.like = Schema(std::move(fields));
}

Dataset unite(Parts& parts, OpenOptions options, bool are_plain) {
  auto [tables, names] = parts.finish();
  if (tables.empty()) {
    fail<FormatError>("{}: {} empty, or no dataset in it has rows", join(parts.skipped(), ", ", 5),
                      parts.skipped().size() == 1 ? "the file is" : "each file is");
  }
  if (are_plain) {
    warn_of_doubts(tables);
    make_uneven_rows_ragged(tables, options.like);
    if (options.episode_field) name_episodes_by_part(tables, names, *options.episode_field);
    free_episodes_from_like(options);
  }
  return Dataset(unite_tables(std::move(tables), names, options));
}

}  // namespace

Dataset open_inputs(const std::vector<Input>& inputs, const OpenOptions& given) {
  OpenOptions options = with_fields_to_read(given);
  const PerSource per_source = take_per_source(options);
  Parts parts(options);
  deferred::FileOpener opener(options);
  advising_on_like(given, [&] { add_inputs(parts, opener, {inputs, per_source}, options); });
  return unite(parts, options, are_plain_tables(inputs));
}

Dataset open(const std::vector<Source>& sources, const OpenOptions& options) {
  require_sources(options, sources.size());
  return open_inputs(find_inputs(sources, with_fields_to_read(options)), options);
}

Dataset open(const std::string& source, const OpenOptions& options) {
  return open(std::vector<Source>{source}, options);
}

std::vector<std::pair<std::string, Dataset>> open_splits(
    const std::vector<std::pair<std::string, std::vector<Source>>>& splits,
    const OpenOptions& given) {
  OpenOptions options = with_fields_to_read(given);
  const PerSource per_source = take_per_source(options);
  size_t sources_before = 0;
  if (splits.empty()) fail<ValueError>("expected at least one split");
  Parts parts(options);
  deferred::FileOpener opener(options);
  std::vector<int64_t> edges{0};
  std::set<std::string_view> names;
  bool are_plain = true;
  for (const auto& [name, sources] : splits) {
    if (!names.insert(name).second) fail<ValueError>("two splits are named '{}'", name);
    if (sources.empty()) fail<ValueError>("expected at least one file for the split '{}'", name);
    const std::vector<Input> inputs = find_inputs(sources, options);
    are_plain &= are_plain_tables(inputs);
    const Listed listed{inputs, per_source, sources_before, name};
    advising_on_like(given, [&] { add_inputs(parts, opener, listed, options); });
    sources_before += sources.size();
    edges.push_back(parts.rows());
  }
  require_sources(given, sources_before);
  // Concatenation is what unifies genes, dtypes and categories.
  const Dataset all = unite(parts, options, are_plain);
  std::vector<std::pair<std::string, Dataset>> datasets;
  datasets.reserve(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) {
    Table split = all.slice(edges[i], edges[i + 1]).table();
    split.source_rows = nullptr;
    datasets.emplace_back(splits[i].first, Dataset(std::move(split)));
  }
  return datasets;
}

}  // namespace batchmill
