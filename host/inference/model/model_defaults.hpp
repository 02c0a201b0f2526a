// What a store says about running a model: its companions, and Ollama's parameters.
#pragma once

#include "host/inference/generate/reply.hpp"
#include "host/inference/model/model.hpp"
#include "host/models/catalog/local_models.hpp"

namespace tensai {

// Makes `options` open this model. Where they name no projector, adapter or context, they get the
// model's. A projector that no family runs is left out, so that the text model still loads.
ModelOptions with_companions(ModelOptions options, const LocalModel& model);

// Overwrites what the model's parameters set: sampling, the most tokens and stop strings. Fails for
// a value of the wrong type or out of its range.
ReplyOptions with_parameters(ReplyOptions options, const LocalModel& model);

}  // namespace tensai
