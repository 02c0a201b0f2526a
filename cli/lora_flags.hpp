#pragma once

#include "cli/arguments.hpp"
#include "host/inference/model/model.hpp"

namespace tensai::cli {

inline constexpr Flag kLora{"lora", "REF[:SCALE]",
                            "apply a LoRA adapter, a PEFT folder or a .gguf file; may be repeated"};

std::vector<AdapterOptions> adapter_options(const Arguments& arguments);

}  // namespace tensai::cli
