// A type's name, such as Q4_K_M, stands for a mix: most matrices get one encoding, and those that
// matter most get better ones. The mixes are llama-quantize's, so that a name means one thing.
#pragma once

#include "host/core/quantization/mixes.hpp"
#include "host/workbench/quantize/source.hpp"

namespace tensai {

// In upper or lower case. Null if there is none.
const Mix* find_mix(std::string_view name);
std::vector<std::string_view> mix_names();

// False for vectors, and for the small matrices that every mix leaves as they are.
bool is_matrix_to_round(const SourceTensor& tensor);

struct TypeChoice {
  const Encoding* encoding;
  const Encoding* wanted;  // differs if the rows are no multiple of its block
};

// One for each of the model's tensors.
std::vector<TypeChoice> choose_encodings(const SourceModel& model, const Mix& mix,
                                         bool has_importance);

}  // namespace tensai
