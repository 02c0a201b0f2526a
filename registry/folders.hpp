#pragma once

#include <filesystem>

namespace tensai {

// `tensai` in XDG_DATA_HOME. It is not absolute if the user has no home.
std::filesystem::path user_data_folder();

}  // namespace tensai
