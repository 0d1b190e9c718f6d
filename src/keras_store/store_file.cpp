#include "keras_store/store_file.h"

#include "core/host.h"

namespace batchmill {

StoreFile::StoreFile(SourcePtr source)
    : name_(source->name()), read_only_(true), source_(std::move(source)) {
  root();
}

StoreFile::StoreFile(const WritablePtr& bytes)
    : name_(bytes->name()), read_only_(false), source_(bytes), editor_(bytes) {
  root();
}

StoreFile::~StoreFile() {
  try {
    close(std::uncaught_exceptions() <= exceptions_at_start_);
  } catch (const Error& error) {
    try {
      warn(error.what());
    } catch (...) {
      return;  // A handler may turn warnings into exceptions, which have nowhere to go from here.
    }
  }
}

void StoreFile::require_open() const {
  if (closed_) fail<ValueError>("{}: the file is closed", name_);
}

void StoreFile::require_writable() const {
  require_open();
  if (read_only_) fail<ValueError>("{}: cannot write, as it was opened read-only", name_);
}

const Node& StoreFile::root() {
  require_open();
  source_->check_unchanged();
  if (!root_) root_ = hdf5::open_root(source_, false);
  return *root_;
}

void StoreFile::edit(const hdf5::Edit& edit) {
  require_writable();
  root_.reset();
  editor_->apply(edit);
}

std::vector<std::byte> StoreFile::bytes() const {
  if (!source_) require_open();
  std::vector<std::byte> image(source_->size());
  source_->read(0, image);
  source_->check_unchanged();
  return image;
}

void StoreFile::flush() {
  require_open();
  if (editor_) editor_->bytes()->sync();
}

void StoreFile::close(bool commit) {
  if (std::exchange(closed_, true)) return;
  root_.reset();
  if (!source_->location().empty()) source_.reset();
  const std::optional<hdf5::Editor> editor = std::exchange(editor_, std::nullopt);
  if (editor && commit) editor->bytes()->commit();
}

}  // namespace batchmill
