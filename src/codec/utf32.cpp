#include "codec/utf32.h"

#include <iconv.h>

#include <bit>
#include <new>

namespace batchmill::codec {
namespace {

class Converter {
 public:
  Converter(const char* to, const char* from) : handle_(iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(handle_) == -1) throw std::bad_alloc();
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(handle_); }

  // Returns the bytes written.
  size_t convert(Input in, Output out) const {
    if (in.empty()) return 0;
    auto* from = reinterpret_cast<char*>(const_cast<std::byte*>(in.data()));
    auto* to = reinterpret_cast<char*>(out.data());
    size_t left = in.size();
    size_t room = out.size();
    if (iconv(handle_, &from, &left, &to, &room) == SIZE_MAX) {
      fail<Damage>("a string is not valid Unicode, or is longer than its type allows");
    }
    return out.size() - room;
  }

 private:
  iconv_t handle_;
};

// The C library has these built in, while it loads "UTF-32" from a module.
const char* name_of(bool swapped) {
  return swapped == (std::endian::native == std::endian::little) ? "UCS-4BE" : "UCS-4LE";
}

}  // namespace

void decode_utf32(Input in, bool swapped, std::string& text) {
  thread_local const Converter native("UTF-8", name_of(false));
  thread_local const Converter other("UTF-8", name_of(true));
  text.resize(in.size());
  text.resize((swapped ? other : native).convert(in, std::as_writable_bytes(std::span(text))));
  text.resize(text.find_last_not_of('\0') + 1);
}

void encode_utf32(std::string_view text, bool swapped, Output out) {
  Converter(name_of(swapped), "UTF-8").convert(std::as_bytes(std::span(text)), out);
}

}  // namespace batchmill::codec
