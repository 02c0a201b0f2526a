// A model's final norm may multiply a few channels by ten times as much as the rest, as GPT-2's
// does. When its result is rounded a block at a time, those cost their neighbours most of their
// precision. Dividing such a channel by a factor, and multiplying the output head's column by it,
// shares the range between the two and leaves the logits as they are.
#pragma once

#include "host/core/graph/graph.hpp"

namespace tensai {

// Sets the `column_factors` of the norm's weights and the head, if that is rounded as it loads.
void balance_output_head(Graph& graph);

}  // namespace tensai
