#pragma once

#include <hdf5.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include "core/base.h"

/// Safe use of libhdf5's C API. Only files in this folder include this header.
namespace batchmill::hdf5 {

/// Hold one around every libhdf5 call. It nests, and keeps the error stack off stderr. For calls
/// that may read the file, take it through `locked` in misses.h.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

  /// Whether this thread holds one.
  static bool is_held();

 private:
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Registers our decoders for the filters that libhdf5 lacks, so that `H5Dread` can read all that
/// the direct path can: a virtual dataset over lzf chunks, for instance.
void register_plugin_filters();

/// Keeps an exception that a callback cannot throw through C code. `fail_call` throws it later.
void defer(std::exception_ptr error);

/// Throws the deferred exception, if there is one.
void throw_deferred();

/// Throws the deferred exception, or else Damage: "cannot <action>: <libhdf5's reason>".
[[noreturn]] void fail_call(std::string_view action);

/// Passes on the result of a libhdf5 call, unless it is the negative sign of failure.
template <class Result>
Result check(Result result, std::string_view action) {
  if (result < 0) fail_call(action);
  return result;
}

/// Owns a libhdf5 identifier of any kind.
class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, std::string_view action) : id_(check(id, action)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// The text from a call of the form `length = get(buffer, size)`.
template <class Get>
std::string text_from(const Get& get, std::string_view action) {
  std::string text(check(get(nullptr, 0), action), '\0');
  check(get(text.data(), text.size() + 1), action);
  return text;
}

/// The extent of a dataspace; empty for a scalar or null one.
Shape extent_of(hid_t space);

/// Selects `count` items from `start` in a dataspace.
void select_box(hid_t space, const Shape& start, const Shape& count);

Handle make_space(const Shape& shape);

}  // namespace batchmill::hdf5
