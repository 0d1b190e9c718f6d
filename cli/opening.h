#pragma once

#include <optional>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "command.h"

namespace batchmill::cli {

/// The arguments that say what to open: a flag for each option of `open`.
struct Opening {
  std::vector<std::string> files;
  std::vector<std::string> fields;
  std::vector<std::string> groups;
  std::string lengths;
  std::string episodes;
  std::string episode_field;
  std::vector<std::string> attribute_fields;
  std::vector<std::string> row_axes;
  std::vector<std::string> ragged;
  std::vector<std::string> slices;
  std::string split;
  std::string genes;
  std::vector<std::string> gene_names;
  std::string gene_column;
  std::string duplicate_genes;
  std::string join_obs;
  std::string source_field;
  std::string modality;
  std::string genome;
  std::string like;
  std::string unseen;
  std::string cache;
  std::string dtype;
  std::int64_t header_bytes = 0;
  std::optional<std::int64_t> sequence_length;
  std::optional<std::int64_t> separator;
  bool mask_and_scale = false;
  bool raw_values = false;
  bool gene_mask = false;
  bool allow_outside_links = false;
  bool requester_pays = false;

  /// These arguments, and then `more`.
  std::vector<Argument> arguments(std::vector<Argument> more = {});
  std::vector<Source> sources() const { return {files.begin(), files.end()}; }
  OpenOptions options() const;
};

}  // namespace batchmill::cli
