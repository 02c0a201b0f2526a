#include "host/graph/checkpoint_reader.hpp"

#include <fmt/format.h>

#include "host/support/fail.hpp"

namespace tensai {
namespace {

struct AsArgument {
  Argument operator()(std::string_view word) const { return {"", std::string(word)}; }
  Argument operator()(const Numbers& numbers) const { return {"", numbers}; }
  Argument operator()(const std::vector<std::string_view>& words) const {
    return {"", fmt::to_string(fmt::join(words, ","))};
  }
  Argument operator()(auto number) const { return {"", Numbers{static_cast<double>(number)}}; }
};

}  // namespace

Argument CheckpointReader::setting(tensai_name key) const {
  const std::string_view name = spelling(key);
  const Setting* found = name.empty() ? nullptr : checkpoint_->find_setting(name);
  return found == nullptr ? Argument{} : std::visit(AsArgument{}, *found);
}

Argument CheckpointReader::tensor_shape(tensai_name name) const {
  const Tensor* tensor = checkpoint_->find_tensor(spelling(name));
  if (tensor == nullptr) return {};
  return {"", Numbers(tensor->shape.begin(), tensor->shape.end())};
}

Argument CheckpointReader::read_tensor(tensai_name name) {
  constexpr size_t kLargest = 1 << 20;
  const Tensor& tensor = take(spelling(name));
  const size_t count = element_count(tensor.shape);
  if (count > kLargest) fail("the tensor {} is too large for a table", spelling(name));
  std::vector<float> values(count);
  tensor.encoding->decode(tensor.bytes.data(), count, values.data());
  return {"", Numbers(values.begin(), values.end())};
}

Weight CheckpointReader::weight(const Node& node) {
  if (!node.has_only({"gguf", "hf", "shape", "hf_transposed", "least_bits"})) {
    fail("a weight has an option that this host does not know: the plugin needs a newer one");
  }
  const Numbers& dims = node.numbers("shape");
  Weight weight{.name = node.word(is_gguf() ? "gguf" : "hf"),
                .shape = {dims.begin(), dims.end()},
                .transposed = !is_gguf() && node.number("hf_transposed", false),
                .least_bits = node.number("least_bits", 0)};
  weight.source = &take(weight.name);
  weight.encoding = weight.source->encoding;

  Shape expected = weight.shape;
  if (expected.empty() || (weight.transposed && expected.size() != 2)) {
    fail("the weight {} cannot have the shape {}", weight.name, shape_text(expected));
  }
  if (weight.transposed) std::ranges::reverse(expected);
  if (weight.source->shape != expected) {
    fail("the tensor {} is {}, and the settings call for {}", weight.name,
         shape_text(weight.source->shape), shape_text(expected));
  }
  return weight;
}

void CheckpointReader::refuse_unread_tensors() const {
  if (!is_gguf()) return;
  for (const auto& [name, tensor] : checkpoint_->tensors()) {
    if (!read_.contains(&tensor)) {
      fail("the tensor {} belongs to a variant of {} that is not supported", name,
           checkpoint_->architecture());
    }
  }
}

const Tensor& CheckpointReader::take(std::string_view name) {
  const Tensor& tensor = checkpoint_->tensor(name);
  read_.insert(&tensor);
  return tensor;
}

}  // namespace tensai
