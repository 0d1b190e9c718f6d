#pragma once

#include <map>
#include <memory>
#include <string>

#include "batchmill/byte_source.h"
#include "containers/hdf5/library.h"

namespace batchmill::hdf5 {

/// One HDF5 file. libhdf5 keeps much memory for each open file, so only the most recently used ones
/// stay open, and the others reopen on demand. Hold a Lock for every call.
class File {
 public:
  /// It needs no Lock. Throws Damage if a writer has not closed the file.
  File(SourcePtr source, bool allow_outside_links);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const SourcePtr& source() const { return source_; }
  bool allow_outside_links() const { return allow_outside_links_; }

  /// These identifiers stay valid for as long as the caller keeps them.
  Handle id();
  /// `path` must lead through hard links only.
  Handle object(const std::string& path);

  /// The file that a link in this one calls `name`.
  std::shared_ptr<File> linked(const std::string& name);

  /// Whether any object that was opened so far draws on another file.
  bool reaches_out() const { return reaches_out_ || !linked_.empty(); }
  void note_reaching_out() { reaches_out_ = true; }

 private:
  // The source outlives the file, so that a call that is repeated finds the blocks fetched for it.
  struct Link {
    SourcePtr source;
    std::weak_ptr<File> file;
  };

  SourcePtr source_;
  bool allow_outside_links_;
  bool is_growing_ = false;
  bool reaches_out_ = false;
  std::map<std::string, Link> linked_;
};

}  // namespace batchmill::hdf5
