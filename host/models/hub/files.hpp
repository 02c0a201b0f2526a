// Small file operations of the cache.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tensai {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Fails with errno's reason.
[[noreturn]] void fail_to_write(const std::filesystem::path& path);

// Creates the folders on the way. `mode` is that of fopen.
File open_to_write(const std::filesystem::path& path, const char* mode);

// The lock lasts until the file is closed or the process dies. False if another holds it.
bool try_to_lock(const File& file);

// The file's first line without surrounding blanks; empty if it cannot be read.
std::string read_line(const std::filesystem::path& path);
void write_line(const std::filesystem::path& path, std::string_view line);
void write_bytes(const std::filesystem::path& path, std::string_view bytes);

// Follows links; false if it cannot be told.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
// Sorted; empty if the folder cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
// By their names alone.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);
// Does nothing if there is no such file.
void remove_file(const std::filesystem::path& path);

// Without a byte order mark and surrounding blanks.
std::string trim(std::string_view text);

}  // namespace tensai
