#pragma once

#include <memory>
#include <optional>

#include "formats/deferred/table_summary.h"
#include "formats/format.h"

namespace batchmill::deferred {

/// The format of a file whose summary is in the options' disk cache; else null.
const Format* remembered_format(const Input& input, const OpenOptions& options);

/// Opens the single-cell containers of one dataset, as their formats would. It is safe to share.
class FileOpener {
 public:
  explicit FileOpener(const OpenOptions& options);

  /// Tells it of more files, before any of those is opened.
  void expect(size_t files) { files_ += files; }

  static bool takes(const Input& input) {
    return input.format && input.format->cell_entries && input.root;
  }

  Table open(const Input& input);
  /// For a file with options of its own.
  Table open(const Input& input, const OpenOptions& options);

  /// Gives the disk cache's warning, if it has one. Call it on the caller's thread.
  void warn_of_cache() const;

 private:
  Table open_as(const Input& input, const std::shared_ptr<const OpenOptions>& options);

  std::shared_ptr<const OpenOptions> options_;
  size_t files_ = 0;
  cache::CacheFolderPtr folder_;
  std::optional<SummaryStore> summaries_;
};

}  // namespace batchmill::deferred
