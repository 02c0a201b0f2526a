#include "host/core/graph/checkpoint_reader.hpp"

#include <fmt/format.h>

#include <cmath>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

// Each question copies its answer, and a family asks again for each layer.
constexpr size_t kMaxSettingSize = size_t{1} << 15;

// In numbers or bytes.
struct SettingSize {
  size_t operator()(std::string_view word) const { return word.size(); }
  size_t operator()(const Numbers& numbers) const { return numbers.size(); }
  size_t operator()(const std::vector<std::string_view>& words) const {
    size_t bytes = words.size();
    for (const std::string_view word : words) bytes += word.size();
    return bytes;
  }
  size_t operator()(auto /*number*/) const { return 1; }
};

struct AsArgument {
  Argument operator()(std::string_view word) const { return {"", std::string(word)}; }
  Argument operator()(const Numbers& numbers) const { return {"", numbers}; }
  Argument operator()(const std::vector<std::string_view>& words) const {
    return {"", fmt::to_string(fmt::join(words, ","))};
  }
  Argument operator()(auto number) const { return {"", Numbers{static_cast<double>(number)}}; }
};

// Reads `[axis, first, run, period]`.
void select_part(Weight& weight, const Numbers& part) {
  const auto is_index = [](double value) { return value >= 0 && value <= 0x1p32; };
  if (part.size() == 4 && std::ranges::all_of(part, is_index)) {
    const Shape given(part.begin(), part.end());
    const size_t axis = given[0];
    const size_t rank = weight.shape.size();
    const Selection kept{.first = given[1], .run = given[2], .period = given[3]};
    if (axis < rank && axis + 2 >= rank && kept.run != 0 && weight.shape[axis] % kept.run == 0 &&
        kept.first + kept.run <= kept.period) {
      (axis + 1 == rank ? weight.kept_columns : weight.kept_rows) = kept;
      return;
    }
  }
  fail("the weight {} of shape {} cannot be the part [{}] of a tensor", weight.name,
       shape_text(weight.shape), fmt::join(part, ", "));
}

void select_function(Weight& weight, std::string_view name) {
  if (name == "one_plus") weight.function = [](float value) { return 1 + value; };
  if (name == "minus_exp") weight.function = [](float value) { return -std::exp(value); };
  if (weight.function == nullptr || weight.shape.size() != 1) {
    fail("this host cannot apply {} to the weight {}", name, weight.name);
  }
}

// The shape that the weight's tensor must have, or each tensor of its stack.
Shape source_shape(const Weight& weight, bool stacked) {
  Shape shape = weight.shape;
  const size_t last = shape.size() - 1;
  shape[last] = weight.kept_columns.source_size(shape[last]);
  if (last > 0) shape[last - 1] = weight.kept_rows.source_size(shape[last - 1]);
  if (weight.transposed) std::swap(shape[last - 1], shape[last]);
  if (stacked) shape.erase(shape.begin());
  return shape;
}

// Writers add and drop axes of size 1 freely, and those move no byte.
Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

void check_source(const Weight& weight, std::string_view name, const Tensor& tensor,
                  const Shape& expected, bool flattened) {
  Shape found = tensor.shape;
  if (flattened && !found.empty()) found = {found[0], element_count(found) / found[0]};
  if (squeezed(found) != squeezed(expected)) {
    fail("the tensor {} is {}, and the settings call for {}", name, shape_text(tensor.shape),
         shape_text(expected));
  }
  const Encoding& stored = *tensor.encoding;
  const bool moves_values = weight.transposed || !weight.kept_columns.is_whole();
  if ((moves_values && stored.quantized()) || weight.width() % stored.block_size != 0) {
    fail("the tensor {} must hold floats, not {}", name, stored.name);
  }
  if (&stored != weight.source->encoding) {
    fail("the tensor {} is {}, and the first of its stack is {}", name, stored.name,
         weight.source->encoding->name);
  }
}

}  // namespace

Argument CheckpointReader::setting(tensai_name key) {
  const std::string_view name = spelling(key);
  if (name.empty()) return {};
  if (!asked_settings_.contains(name)) asked_settings_.emplace(name);
  const Setting* found = find_setting(name);
  if (found == nullptr) {
    // To call it absent would put the family's default in its place.
    if (is_gguf() || !has_parts(checkpoint_->config(), name)) return {};
    return {"", std::string("an object or a mixed list")};
  }
  if (std::visit(SettingSize{}, *found) > kMaxSettingSize) {
    fail("the setting {} has more than {} numbers or bytes", name, kMaxSettingSize);
  }
  return std::visit(AsArgument{}, *found);
}

// transformers 5 saves the image processor within the whole processor, and earlier ones apart.
const Setting* CheckpointReader::find_setting(std::string_view name) {
  constexpr std::string_view kPrefix = "image_processor.";
  if (is_gguf() || !name.starts_with(kPrefix)) return checkpoint_->find_setting(name);
  if (!image_processor_) {
    image_processor_ = SettingsFile::read_json(checkpoint_->path() / "processor_config.json");
    if (!has_parts(*image_processor_, "image_processor"))
      image_processor_ = SettingsFile::read_json(checkpoint_->path() / "preprocessor_config.json");
  }
  if (!has_parts(*image_processor_, "image_processor")) name.remove_prefix(kPrefix.size());
  if (has_parts(*image_processor_, name))
    fail("the image processor's setting {} is an object or a mixed list", name);
  return image_processor_->find(name);
}

Argument CheckpointReader::tensor_shape(tensai_name name) {
  asked_about_tensors_ = true;
  const Tensor* tensor = checkpoint_->find_tensor(spelling(name));
  if (tensor == nullptr) return {};
  return {"", Numbers(tensor->shape.begin(), tensor->shape.end())};
}

Argument CheckpointReader::read_tensor(tensai_name name) {
  constexpr size_t kLargest = 1 << 20;
  const Tensor& tensor = take(spelling(name));
  const size_t count = element_count(tensor.shape);
  if (count > kLargest || !tensor.scales.empty()) {
    fail("the tensor {} is not a small table", spelling(name));
  }
  if (!checkpoint_->has_values()) return {"", Numbers(count, 1)};
  std::vector<float> values(count);
  tensor.encoding->decode(tensor.bytes.data(), count, values.data());
  return {"", Numbers(values.begin(), values.end())};
}

Weight CheckpointReader::weight(const Node& node) {
  if (!node.has_only({"gguf", "hf", "shape", "gguf_part", "hf_part", "hf_transposed", "hf_function",
                      "least_bits", "flattened"})) {
    fail("a weight has an option that this host does not know: the plugin needs a newer one");
  }
  const std::string container = is_gguf() ? "gguf" : "hf";
  const Numbers& dims = node.numbers("shape");
  Weight weight{.name = node.word(container),
                .gguf_name = std::string(node.word("gguf", "")),
                .shape = {dims.begin(), dims.end()},
                .transposed = node.number(container + "_transposed", false),
                .least_bits = node.number("least_bits", 0)};
  const size_t rank = weight.shape.size();
  const size_t star = weight.name.find('*');
  const bool stacked = star != std::string::npos;
  if (rank < (weight.transposed ? 2 : 1) || (stacked && rank != 3) ||
      std::ranges::count(weight.shape, 0) != 0) {
    fail("the weight {} cannot have the shape {}", weight.name, shape_text(weight.shape));
  }
  if (const std::string key = container + "_part"; node.has(key)) {
    select_part(weight, node.numbers(key));
  }
  if (const std::string key = container + "_function"; node.has(key)) {
    select_function(weight, node.word(key));
  }

  const Shape expected = source_shape(weight, stacked);
  for (size_t index = 0; index < (stacked ? weight.shape[0] : 1); ++index) {
    std::string name = weight.name;
    if (stacked) name.replace(star, 1, std::to_string(index));
    const Tensor& tensor = take(name);
    if (index == 0) weight.source = &tensor;
    check_source(weight, name, tensor, expected, node.has("flattened"));
    if (stacked) weight.stack.push_back(&tensor);
  }
  weight.encoding = weight.source->encoding;
  return weight;
}

void CheckpointReader::ignore_tensors(std::string_view prefix) {
  const Checkpoint::Tensors& tensors = checkpoint_->tensors();
  for (auto entry = tensors.lower_bound(prefix);
       entry != tensors.end() && entry->first.starts_with(prefix); ++entry) {
    read_.insert(&entry->second);
  }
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
  asked_about_tensors_ = true;
  const Tensor& tensor = checkpoint_->tensor(name);
  read_.insert(&tensor);
  return tensor;
}

}  // namespace tensai
