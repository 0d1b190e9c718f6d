#include "opening.h"
#include "batchmill/schema_json.h"
#include "core/text.h"
#include "field_flags.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill::cli {
namespace {

std::optional<std::string> if_given(const std::string& word) {
  return word.empty() ? std::nullopt : std::optional(word);
}

CellOptions cell_options(const Opening& flags) {
  CellOptions options{.gene_column = if_given(flags.gene_column),
                      .gene_mask = flags.gene_mask,
                      .source_field = if_given(flags.source_field),
                      .modality = if_given(flags.modality),
                      .genome = if_given(flags.genome)};
  if (!flags.genes.empty() && !flags.gene_names.empty()) {
    fail<UsageError>("expected one of --genes and --gene-names, found both");
  }
  if (!flags.gene_names.empty()) options.genes = flags.gene_names;
  if (!flags.genes.empty()) {
    options.genes = choice<GeneJoin>(
        "--genes", flags.genes,
        {{"same", GeneJoin::Same}, {"inner", GeneJoin::Inner}, {"outer", GeneJoin::Outer}});
  }
  if (!flags.duplicate_genes.empty()) {
    options.duplicate_genes = choice<DuplicateGenes>("--duplicate-genes", flags.duplicate_genes,
                                                     {{"error", DuplicateGenes::Error},
                                                      {"first", DuplicateGenes::First},
                                                      {"sum", DuplicateGenes::Sum}});
  }
  if (!flags.join_obs.empty()) {
    options.join_obs = choice<ObsJoin>("--join-obs", flags.join_obs,
                                       {{"inner", ObsJoin::Inner}, {"outer", ObsJoin::Outer}});
  }
  return options;
}

void set_episode_options(const Opening& flags, OpenOptions& options) {
  if (flags.groups.size() == 1) options.group = if_given(flags.groups[0]);
  if (flags.groups.size() > 1) options.groups = flags.groups;
  if (!flags.lengths.empty()) {
    options.lengths = choice<UnequalLengths>(
        "--lengths", flags.lengths,
        {{"error", UnequalLengths::Error}, {"shortest", UnequalLengths::Shortest}});
  }
  if (!flags.episodes.empty()) options.episodes = parse_episodes(flags.episodes);
  options.episode_field = if_given(flags.episode_field);
  options.attribute_fields = flags.attribute_fields;
  options.row_axes = parse_row_axes(flags.row_axes);
  if (const auto all = options.row_axes.extract("")) options.row_axis = all.mapped();
  if (flags.mask_and_scale && flags.raw_values) {
    fail<UsageError>("expected one of --mask-and-scale and --no-mask-and-scale, found both");
  }
  if (flags.mask_and_scale || flags.raw_values) options.mask_and_scale = flags.mask_and_scale;
}

// No schema is this large, and a data file that was misnamed should not be read whole.
constexpr int64_t kLargestSchema = int64_t{1} << 30;

Schema saved_schema(const std::string& location, const RemoteOptions& remote) {
  const SourcePtr source = open_source(location, remote);
  if (source->size() > kLargestSchema) {
    fail<ValueError>("{}: expected a schema for --like, found {} bytes", source->name(),
                     count_text(source->size()));
  }
  std::string text(source->size(), '\0');
  source->read(0, std::as_writable_bytes(std::span(text)));
  try {
    return schema_from_json(text);
  } catch (const ValueError& error) {
    fail<ValueError>("{}: {}", source->name(), error.what());
  }
}

}  // namespace

std::vector<Argument> Opening::arguments(std::vector<Argument> more) {
  more.insert(
      more.begin(),
      {{"files", "Paths, globs, folders or URLs", &files, true},
       {.name = "-f,--fields",
        .help = "The fields to read, separated by commas",
        .value = &fields,
        .commas = true},
       {"--group",
        "HDF5, Zarr: a group, or a pattern whose matches are concatenated; repeat it for a list",
        &groups},
       {"--lengths", "HDF5, Zarr: error or shortest, for fields of unequal length", &lengths},
       {"--episodes", "HDF5, Zarr: ends, starts, ids or done, as ends=meta/episode_ends",
        &episodes},
       {"--episode-field", "HDF5, Zarr: add a field of this name that tells the episode",
        &episode_field},
       {.name = "--attribute-fields",
        .help = "HDF5, Zarr: attributes to add as fields, separated by commas",
        .value = &attribute_fields,
        .commas = true},
       {"--row-axis", "HDF5, Zarr: the axis that counts rows, or none; for one field, as x=-1",
        &row_axes},
       {"--mask-and-scale", "HDF5, Zarr: apply netCDF's scale, offset and missing values",
        &mask_and_scale},
       {"--no-mask-and-scale", "HDF5, Zarr: read raw values, with no warning", &raw_values},
       {"--ragged", "HDF5, Zarr: a field of two arrays, as ids:values=tokens,offsets=bounds",
        &ragged},
       {"--slices", "HDF5, Zarr: what to keep of a field's rows, as image=8:24,::2,0", &slices},
       {"--split", "Archives and image folders: train, test, ...", &split},
       {"--genes", "Cells: same, inner or outer", &genes},
       {.name = "--gene-names",
        .help = "Cells: the genes to read, separated by commas",
        .value = &gene_names,
        .commas = true},
       {"--gene-column", "Cells: the var column that names the genes", &gene_column},
       {"--duplicate-genes", "Cells: error, first or sum", &duplicate_genes},
       {"--gene-mask", "Cells: add fields that tell which genes a cell's file has", &gene_mask},
       {"--join-obs", "Cells: inner or outer", &join_obs},
       {"--source-field", "Cells: add a field of this name that tells the file", &source_field},
       {"--modality", "Cells: a modality of MuData, or a feature type of 10x", &modality},
       {"--genome", "Cells: a genome of a 10x file", &genome},
       {"--like", "Data, or a schema in a .json file, whose fields, genes and codes to take",
        &like},
       {"--unseen", "With --like, for a label that it lacks: error or missing", &unseen},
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
  options.split = if_given(split);
  set_episode_options(*this, options);
  options.ragged = parse_ragged(ragged);
  options.slices = parse_slices(slices);
  options.cells = cell_options(*this);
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
  const auto unseen_label =
      choice<UnseenLabel>("--unseen", unseen.empty() ? "error" : unseen,
                          {{"error", UnseenLabel::Error}, {"missing", UnseenLabel::Missing}});
  if (lower_case(like).ends_with(".json")) {
    options.like = saved_schema(like, {.requester_pays = requester_pays});
  } else if (!like.empty()) {
    options.like = open(like, options).schema();
    // A list of genes has shaped the schema, which now stands for it.
    if (!gene_names.empty()) options.cells.genes = GeneJoin::Same;
  }
  options.unseen = unseen_label;
  return options;
}

}  // namespace batchmill::cli
