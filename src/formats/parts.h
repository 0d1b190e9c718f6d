#pragma once

#include <functional>
#include <string>
#include <vector>

#include "batchmill/open.h"
#include "dataset/table.h"

namespace batchmill {

/// Opens the files or episodes of one dataset in turn. The first one that has rows settles the
/// fields, and empty ones are skipped.
class Parts {
 public:
  explicit Parts(OpenOptions options) : options_(std::move(options)) {}

  /// `open` may give a table with no columns for a part that holds nothing.
  /// Unless `shares_fields`, it is given the options as they came, and its fields may differ.
  void add(const std::string& name, const std::function<Table(const OpenOptions&)>& open,
           bool shares_fields = true);

  /// The rows so far.
  int64_t rows() const { return rows_; }

  struct Opened {
    std::vector<Table> tables;
    std::vector<std::string> names;
  };

  /// Warns of what was skipped. If no part has rows, it gives the first that has fields, if any.
  Opened finish();

  const std::vector<std::string>& skipped() const { return skipped_; }

 private:
  OpenOptions options_;
  bool fields_are_inferred_ = false;
  int64_t rows_ = 0;
  Opened opened_;
  Opened first_empty_;
  std::vector<std::string> skipped_;
};

}  // namespace batchmill
