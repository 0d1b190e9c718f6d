#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "dataset/table.h"

namespace batchmill {

/// A file or an episode.
struct Part {
  std::string name;
  /// It may give a table with no columns if there is nothing in it.
  std::function<Table(const OpenOptions&)> open;
  /// Without this it is opened with the options as they came, and its fields may differ.
  bool shares_fields = true;
  bool remote = false;
  /// Whether much of its opening is outside any lock, so that local ones gain from threads.
  bool in_parallel = false;
  /// The names of what it holds beside the table that it gave. Unset where asking is not cheap.
  std::function<std::vector<std::string>(const Table&)> others;
};

/// Opens the parts of one dataset. The first one that has rows settles the fields, and empty ones
/// are skipped.
class Parts {
 public:
  explicit Parts(OpenOptions options) : options_(std::move(options)) {}

  void add(std::span<const Part> parts);

  /// The rows so far.
  int64_t rows() const { return rows_; }

  struct Opened {
    std::vector<Table> tables;
    std::vector<std::string> names;
  };

  /// Warns of what was passed over. If no part has rows, it gives the first that has fields, if
  /// any.
  Opened finish();

  const std::vector<std::string>& skipped() const { return skipped_; }

 private:
  Table open_part(const Part& part) const;
  void keep(const Part& part, Table table);
  void look_for_more_fields(const Part& part, const Table& table);

  OpenOptions options_;
  std::optional<OpenOptions> settled_;
  int64_t rows_ = 0;
  Opened opened_;
  Opened first_empty_;
  std::vector<std::string> skipped_;
  /// What the part that settled the fields holds beside them, sorted.
  std::vector<std::string> known_others_;
  /// The notice about the first part that has more fields.
  std::string more_fields_;
};

}  // namespace batchmill
