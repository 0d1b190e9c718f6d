#include <sys/stat.h>

#include <array>
#include <cstring>
#include <map>

#include "bindings.h"
#include "core/base.h"
#include "core/sync.h"
#include "formats/group_source.h"
#include "interruption.h"
#include "io/file_source.h"

namespace batchmill::python {
namespace {

// Two datasets may share an object and its position. The GIL guards the map.
std::shared_ptr<Mutex> mutex_of(nb::handle file) {
  static auto* const known = new std::map<PyObject*, std::weak_ptr<Mutex>>;
  std::erase_if(*known, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Mutex> mutex = (*known)[file.ptr()].lock();
  if (!mutex) (*known)[file.ptr()] = mutex = std::make_shared<Mutex>();
  return mutex;
}

// A seekable binary file object, read on our threads one call at a time.
class FileObjectSource final : public ByteSource {
 public:
  FileObjectSource(nb::handle file, std::string name)
      : file_(share(file)), mutex_(mutex_of(file)), name_(std::move(name)) {
    file.attr("seek")(0, 2);
    size_ = nb::cast<int64_t>(file.attr("tell")());
    stamp_ = stamp();
  }

  std::string name() const override { return name_; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<std::byte> out) const override {
    const std::lock_guard lock(*mutex_);
    const Locked locked;
    try {
      const nb::handle file(file_.get());
      file.attr("seek")(offset);
      while (!out.empty()) {
        const nb::bytes part(file.attr("read")(out.size()));
        if (part.size() == 0 || part.size() > out.size()) {
          fail<FormatError>("{}: the file is truncated: a read at byte {} fell short", name_,
                            offset);
        }
        std::memcpy(out.data(), part.data(), part.size());
        out = out.subspan(part.size());
      }
    } catch (const nb::python_error& error) {
      if (note_if_interruption(error)) throw;
      fail<Error>("{}: cannot read at byte {}: {}", name_, offset, nb::repr(error.value()).c_str());
    }
  }

  void check_unchanged() const override {
    if (!stamp_) return;
    const Locked locked;
    if (const auto now = stamp(); now && now != stamp_) {
      fail<FormatError>("{}: the file was changed after it was opened; open it again", name_);
    }
  }

 private:
  using Stamp = std::array<int64_t, 3>;

  // The size and modification time, if the object has a descriptor. It needs the GIL.
  std::optional<Stamp> stamp() const {
    struct stat now{};
    try {
      int descriptor = -1;
      nb::try_cast(nb::handle(file_.get()).attr("fileno")(), descriptor);
      if (fstat(descriptor, &now) != 0 || !S_ISREG(now.st_mode)) return std::nullopt;
    } catch (const nb::python_error& error) {
      if (note_if_interruption(error)) throw;
      return std::nullopt;
    }
    return Stamp{now.st_size, now.st_mtim.tv_sec, now.st_mtim.tv_nsec};
  }

  std::shared_ptr<PyObject> file_;
  std::shared_ptr<Mutex> mutex_;
  std::string name_;
  int64_t size_;
  std::optional<Stamp> stamp_;
};

}  // namespace

std::vector<Source> sources_from(const nb::list& sources) {
  std::vector<Source> out;
  for (const nb::handle source : sources) {
    if (nb::isinstance<nb::str>(source)) {
      out.emplace_back(nb::cast<std::string>(source));
    } else if (nb::isinstance<nb::tuple>(source)) {
      out.emplace_back(
          std::make_shared<FileObjectSource>(source[0], nb::cast<std::string>(source[1])));
    } else if (nb::isinstance<nb::list>(source)) {
      const Source file = sources_from(nb::list(source[0]))[0];
      const auto* path = std::get_if<std::string>(&file);
      out.emplace_back(std::make_shared<GroupSource>(
          path ? file_source(*path) : std::get<SourcePtr>(file), nb::cast<std::string>(source[1])));
    } else {
      const Array bytes = array_from(source);
      out.emplace_back(memory_source(bytes.data, bytes.size()));
    }
  }
  return out;
}

}  // namespace batchmill::python
