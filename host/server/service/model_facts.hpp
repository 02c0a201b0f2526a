#pragma once

#include "host/core/engine/runtime.hpp"
#include "host/models/catalog/local_models.hpp"
#include "host/server/protocols/model_description.hpp"
#include "host/text/format/chat_format.hpp"

namespace tensai {

// All but its id, kind and state. It reads no weights, and fails if the model would not load.
ModelDescription read_model_facts(const LocalModel& files, Runtime& runtime,
                                  const std::optional<TemplateSource>& from_user);

}  // namespace tensai
