// A folder of disposable files, of which those that were used longest ago leave first. A file's
// time of access tells when that was.
#pragma once

#include <filesystem>
#include <span>

namespace tensai {

// In bytes, of a variable that counts GiB.
size_t bound_from_environment(const char* variable, size_t otherwise);

// Only its owner may enter it, also if it was there already.
void create_private_folder(const std::filesystem::path& folder);

// False if there is no such file.
bool mark_as_used(const std::filesystem::path& file);

// Removes some of a folder's `entries`, so that `bytes` more fit. Fails if they never could. Other
// processes may be doing the same.
void make_room_among(std::span<const std::filesystem::path> entries,
                     const std::filesystem::path& folder, size_t bytes, size_t most_bytes);

}  // namespace tensai
