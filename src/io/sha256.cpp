#include "io/sha256.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <vector>

#include "core/base.h"
#include "core/host.h"

namespace batchmill {
namespace {

constexpr size_t kDigestBytes = 32;

void require(bool done) {
  if (!done) fail<Error>("OpenSSL cannot compute SHA-256");
}

unsigned char* raw(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

}  // namespace

std::string sha256(const ByteSource& source) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(state && EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) == 1);
  std::vector<std::byte> buffer(std::min(source.size(), kMiB));
  for (int64_t at = 0; at < source.size(); at += kMiB) {
    check_interrupt();
    const auto part = std::span(buffer).first(std::min(kMiB, source.size() - at));
    source.read(at, part);
    require(EVP_DigestUpdate(state.get(), part.data(), part.size()) == 1);
  }
  std::string digest(kDigestBytes, '\0');
  require(EVP_DigestFinal_ex(state.get(), raw(digest), nullptr) == 1);
  return hexadecimal(digest);
}

std::string sha256(std::string_view text) {
  std::string digest(kDigestBytes, '\0');
  require(EVP_Digest(text.data(), text.size(), raw(digest), nullptr, EVP_sha256(), nullptr) == 1);
  return hexadecimal(digest);
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  std::string digest(kDigestBytes, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
               reinterpret_cast<const unsigned char*>(text.data()), text.size(), raw(digest),
               nullptr) != nullptr);
  return digest;
}

std::string hexadecimal(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace batchmill
