#pragma once

#include <span>
#include <string>
#include <utility>

#include "batchmill/byte_source.h"

namespace batchmill {

/// A source that stands for one group of an HDF5 file, as an `h5py.Group` does. Formats see that
/// group as the root.
class GroupSource final : public ByteSource {
 public:
  GroupSource(SourcePtr file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  const SourcePtr& file() const { return file_; }
  const std::string& path() const { return path_; }

  std::string name() const override { return file_->name(); }
  std::int64_t size() const override { return file_->size(); }
  void read(std::int64_t offset, std::span<std::byte> out) const override {
    file_->read(offset, out);
  }

 private:
  SourcePtr file_;
  std::string path_;
};

}  // namespace batchmill
