// Some converters spell an architecture's settings and tensors in their own way. The rules that
// translate them are data beside the plugins, which docs/spellings.md explains.
#pragma once

#include "host/core/checkpoint/model_file.hpp"

namespace tensai {

// Applies the first dialects/ARCHITECTURE.json of the plugin folders, if there is one.
void translate_dialect(GgufFile& file);

// `rules` is such a file, read as a list.
void translate_dialect(GgufFile& file, SettingsFile rules);

}  // namespace tensai
