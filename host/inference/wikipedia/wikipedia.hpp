#pragma once

#include "host/inference/generate/dialogue.hpp"

namespace tensai {

// Searches a MediaWiki and reads the start of the best match. `site` is an http or https URL, in
// which {lang} stands for ja or en.
LocalTool wikipedia_tool(std::string site);

}  // namespace tensai
