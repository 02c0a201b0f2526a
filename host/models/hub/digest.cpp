#include "host/models/hub/digest.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

#include "host/core/platform/mapping.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

bool is_hexadecimal(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

Digest::Digest(const char* algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit(context_.get(), EVP_get_digestbyname(algorithm)) != 1) {
    fail("OpenSSL does not provide {}", algorithm);
  }
}

void Digest::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

void Digest::add_file(const std::filesystem::path& path) { add(Mapping::of_file(path).text()); }

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), bytes.data(), &size);
  return fmt::format("{:02x}", fmt::join(bytes.begin(), bytes.begin() + size, ""));
}

bool is_sha256(std::string_view text) { return text.size() == 64 && is_hexadecimal(text); }

bool is_git_name(std::string_view text) { return text.size() == 40 && is_hexadecimal(text); }

bool matches_etag(const std::filesystem::path& path, std::string_view etag) {
  const bool git = is_git_name(etag);
  if (!git && !is_sha256(etag)) return false;
  Digest digest(git ? "SHA1" : "SHA256");
  if (git) digest.add(fmt::format("blob {}{}", std::filesystem::file_size(path), '\0'));
  digest.add_file(path);
  return digest.finish() == etag;
}

}  // namespace tensai
