#pragma once

#include <stdexcept>
#include <string>

namespace batchmill {

/// The base of everything that batchmill throws. A message names the file, the field, what was
/// expected and what was found. One of over 1,000 characters loses its middle.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message);
  explicit Error(const char* message) : Error(std::string(message)) {}
};

/// A damaged or unsupported file.
class FormatError : public Error {
 public:
  using Error::Error;
};

/// A file that does not exist, or a pattern that matches none.
class FileNotFoundError : public Error {
 public:
  using Error::Error;
};

/// An unknown field or other name.
class KeyError : public Error {
 public:
  using Error::Error;
};

/// A row number out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// An argument whose value cannot be used.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An argument or a field of the wrong type.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// The system refused a write: a full disk, a missing permission, a file that another holds.
class WriteError : public Error {
 public:
  WriteError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The value of `errno`.
  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace batchmill
