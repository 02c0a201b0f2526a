#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace tensai {

// A running hash.
class Digest {
 public:
  // `algorithm` as OpenSSL names it.
  explicit Digest(const char* algorithm);

  void add(std::string_view bytes);
  void add_file(const std::filesystem::path& path);
  // In lower-case hexadecimal. Nothing can be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// The hub's ETag is the SHA-256 of a large file, and the Git object name of a small one.
bool is_sha256(std::string_view text);
bool is_git_name(std::string_view text);

// Whether the ETag is a hash of the file. False where that cannot be told.
bool matches_etag(const std::filesystem::path& path, std::string_view etag);

}  // namespace tensai
