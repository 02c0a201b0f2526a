#include "host/workbench/quantize/conversion.hpp"

#include "host/core/checkpoint/stored.hpp"
#include "host/core/engine/family_text.hpp"
#include "host/core/engine/plan.hpp"
#include "host/core/graph/builder.hpp"
#include "host/core/graph/checkpoint_reader.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/embedding/dense.hpp"
#include "host/models/embedding/pooling.hpp"
#include "host/models/embedding/text_settings.hpp"
#include "host/workbench/quantize/graph_difference.hpp"
#include "host/workbench/quantize/mix.hpp"
#include "host/workbench/quantize/tokenizer_keys.hpp"

namespace tensai {
namespace {

// Whether a `weight` node is part of a GGUF tensor that Hugging Face fuses otherwise, or not at
// all.
bool is_piece(const Node& node) {
  return node.has("gguf_part") &&
         (!node.has("hf_part") || node.numbers("hf_part") != node.numbers("gguf_part"));
}

// The pieces of a matrix are runs of its rows, and come in their order.
void add_piece(CheckpointReader& reader, const Node& node, SourceTensor& tensor) {
  const Numbers& part = node.numbers("gguf_part");  // axis, first, run, period
  Weight piece = reader.weight(node);
  const size_t first = tensor.pieces.empty() ? 0 : tensor.weight.row_count();
  if (piece.shape.size() != 2 || part[0] != 0 || static_cast<size_t>(part[1]) != first ||
      static_cast<size_t>(part[2]) != piece.row_count()) {
    fail("{} cannot be put together from several tensors", node.word("gguf"));
  }
  tensor.weight = {.name = piece.name,
                   .gguf_name = piece.gguf_name,
                   .shape = {first + piece.row_count(), piece.width()},
                   .encoding = piece.encoding};
  tensor.pieces.push_back(std::move(piece));
}

// The node of the whole GGUF tensor that a `weight` node is a part of. Both containers fuse it.
Node whole_tensor(Node node) {
  if (!node.has("gguf_part")) return node;
  const Numbers part = node.numbers("gguf_part");
  Numbers shape = node.numbers("shape");
  double& extent = shape[static_cast<size_t>(part[0])];
  extent = extent / part[2] * part[3];
  std::erase_if(node.arguments, [](const Argument& argument) {
    return argument.name == "shape" || argument.name.ends_with("_part");
  });
  node.arguments.push_back({"shape", shape});
  return node;
}

SourceTensor stored_tensor(CheckpointReader& reader, const Node& node) {
  SourceTensor tensor{reader.weight(whole_tensor(node))};
  Weight& weight = tensor.weight;
  // What is never rounded is F32 in a GGUF.
  if (!weight.encoding->quantized() && !is_matrix_to_round(tensor)) {
    weight.encoding = find_encoding("F32");
  }
  return tensor;
}

SourceTensor computed_tensor(const Node& note) {
  const Numbers& values = note.numbers("values");
  return {.weight = {.name = note.word("name"),
                     .gguf_name = note.word("name"),
                     .shape = {values.size()},
                     .encoding = find_encoding("F32")},
          .computed = {values.begin(), values.end()}};
}

void set_order(SourceTensor& tensor, const Node& note) {
  const bool columns = note.has("inputs") || tensor.weight.shape.size() == 1;
  const size_t extent = columns ? tensor.weight.width() : tensor.weight.row_count();
  (columns ? tensor.column_order : tensor.row_order) = Order::of_note(note, extent, tensor.name());
}

template <class Item>
std::vector<Item> list_of(const Numbers& numbers) {
  return {numbers.begin(), numbers.end()};
}

void set_numbers(GgufMetadata& metadata, const std::string& key, const std::string& type,
                 const Numbers& numbers) {
  const bool uniform = std::ranges::count(numbers, numbers.at(0)) == std::ssize(numbers);
  if (type == "number") {
    metadata.set(key, static_cast<float>(numbers[0]));
  } else if (type == "flag") {
    metadata.set(key, numbers[0] != 0);
  } else if (type == "layer_flag") {
    metadata.set(key, list_of<bool>(numbers));
  } else if (type == "counts" || !uniform) {
    metadata.set(key, list_of<int32_t>(numbers));
  } else {
    metadata.set(key, static_cast<uint32_t>(numbers[0]));
  }
}

// A later note replaces an earlier one, except that those for each layer make a list.
void add_settings(std::span<const Node> notes, SourceModel& model) {
  std::map<std::string, Numbers> by_layer;
  for (const Node& note : notes) {
    if (note.op != "gguf_setting" || note.word("key") == "architecture") continue;
    if (note.word("key").starts_with("tokenizer.")) continue;
    const std::string key = model.architecture + "." + note.word("key");
    const std::string& type = note.word("type");
    if (type == "text") {
      model.metadata.set(key, note.word("value"));
    } else if (type.starts_with("layer_")) {
      by_layer[key].push_back(note.number("value"));
      set_numbers(model.metadata, key, type, by_layer[key]);
    } else {
      set_numbers(model.metadata, key, type, note.numbers("value"));
    }
  }
}

TokenizerNotes tokenizer_notes(std::span<const Node> notes, const Plugin& family) {
  TokenizerNotes found{text_rules_of(family).pre_tokenizer};
  for (const Node& note : notes) {
    if (note.op != "gguf_setting") continue;
    const std::string& key = note.word("key");
    if (key == "tokenizer.model") found.model = note.word("value");
    if (key == "tokenizer.visible_token") found.visible_tokens.push_back(note.word("value"));
  }
  return found;
}

// Keys that follow from others, or from the tensors.
void add_derived_settings(const Checkpoint& checkpoint, bool causal, SourceModel& model) {
  GgufMetadata& metadata = model.metadata;
  const std::string prefix = model.architecture + ".";
  for (const char* suffix : {"", "_swa"}) {
    const std::string key = prefix + "attention.value_length" + suffix;
    const auto size = metadata.count(prefix + "attention.key_length" + suffix);
    if (size && !metadata.count(key)) metadata.set(key, *size);
  }
  if (!causal) metadata.set(prefix + "attention.causal", false);
  if (const auto pooling = gguf_pooling_type(checkpoint.path())) {
    metadata.set(prefix + "pooling_type", *pooling);
  }
  std::vector<std::string_view> labels;
  for (const SourceTensor& tensor : model.tensors) {
    const auto rows = static_cast<uint32_t>(tensor.weight.row_count());
    if (tensor.name() == "token_embd.weight") metadata.set(prefix + "vocab_size", rows);
    if (tensor.name() == "token_types.weight")
      metadata.set("tokenizer.ggml.token_type_count", rows);
    if (tensor.name() != "cls.output.weight") continue;
    for (size_t row = 0; row < rows; ++row) {
      labels.push_back(checkpoint.config().string(fmt::format("id2label.{}", row)).value_or(""));
    }
    metadata.set(prefix + "classifier.output_labels", labels);
  }
}

void add_stored_advice(const Checkpoint& checkpoint, GgufMetadata& metadata) {
  const StoredTemplates templates = stored_chat_templates(checkpoint);
  if (templates.standard) metadata.set("tokenizer.chat_template", *templates.standard);
  if (templates.tool_use) {
    metadata.set("tokenizer.chat_template.tool_use", *templates.tool_use);
    metadata.set("tokenizer.chat_templates", std::vector<std::string_view>{"tool_use"});
  }
  const StoredSampling sampling = stored_sampling(checkpoint);
  if (sampling.top_k) {
    metadata.set("general.sampling.top_k",
                 static_cast<int32_t>(std::clamp<int64_t>(*sampling.top_k, 0, INT32_MAX)));
  }
  for (const auto& [key, value] : {std::pair{"general.sampling.temp", sampling.temperature},
                                   {"general.sampling.top_p", sampling.top_p},
                                   {"general.sampling.min_p", sampling.min_p},
                                   {"general.sampling.penalty_repeat", sampling.repeat_penalty}}) {
    if (value && std::isfinite(*value)) metadata.set(key, static_cast<float>(*value));
  }
}

void add_text_settings(const TextSettings& settings, GgufMetadata& metadata) {
  const auto set = [&](std::string_view key, const auto& value) {
    if (value != std::decay_t<decltype(value)>{}) metadata.set(text(kGgufTextSettings, key), value);
  };
  set("max_seq_length", static_cast<uint32_t>(settings.most_tokens));
  set("truncate_dim", static_cast<uint32_t>(settings.dimensions));
  set("default_prompt", settings.prefix);
  set("exclude_prompt", !settings.pools_prefix);
  set("do_lower_case", settings.lowercase);
}

// Under llama.cpp's names, which count the Transformer and Pooling modules too.
void add_dense_modules(const Checkpoint& checkpoint, SourceModel& model) {
  struct Matrix {
    std::vector<float> values;
    Tensor tensor;
  };
  const std::string prefix = model.architecture + ".";
  const uint32_t hidden = model.metadata.count(prefix + "embedding_length").value_or(0);
  uint32_t width = hidden;
  size_t place = 2;
  for (DenseLayer& layer : read_dense_layers(checkpoint, width)) {
    if (layer.has_tanh || layer.bias != std::vector<float>(layer.outputs())) {
      fail("{}: a Dense module with a bias or a tanh cannot be written to a GGUF",
           checkpoint.path().string());
    }
    const std::string name = text("dense_", place++);
    const auto matrix = std::make_shared<Matrix>(std::move(layer.weight));
    matrix->tensor = {
        find_encoding("F32"), {layer.outputs(), width}, std::as_bytes(std::span(matrix->values))};
    model.tensors.push_back({{.name = name + ".weight",
                              .gguf_name = name + ".weight",
                              .shape = matrix->tensor.shape,
                              .encoding = matrix->tensor.encoding,
                              .source = &matrix->tensor,
                              .computed = matrix}});
    model.metadata.set(prefix + name + "_feat_in", width);
    width = static_cast<uint32_t>(layer.outputs());
    model.metadata.set(prefix + name + "_feat_out", width);
  }
  if (width != hidden) model.metadata.set(prefix + "embedding_length_out", width);
  model.sort_tensors();
}

bool gives_logits(const Plugin& family, const Checkpoint& checkpoint) {
  try {
    build_graph(family.family(), checkpoint, {.entry = "logits"});
    return true;
  } catch (const Error&) {
    return false;  // its hidden states are known to be in order
  }
}

// The Hugging Face cache keeps a model in models--ORG--NAME/snapshots/COMMIT.
std::string model_name(const std::filesystem::path& folder) {
  const std::filesystem::path path = std::filesystem::canonical(folder);
  if (path.parent_path().filename() != "snapshots") return path.filename();
  const std::string entry = path.parent_path().parent_path().filename();
  const size_t dashes = entry.rfind("--");
  return dashes == std::string::npos ? entry : entry.substr(dashes + 2);
}

}  // namespace

Conversion::Conversion(const Checkpoint& checkpoint,
                       std::span<const std::filesystem::path> first_folders)
    : checkpoint_(checkpoint),
      registry_(plugin_folders(first_folders), host_services()),
      family_(registry_.family_for(checkpoint.architecture())),
      causal_(
          build_graph(family_.family(), checkpoint, {.entry = "hidden", .notes = &notes_}).causal) {
}

SourceModel Conversion::tensors() const {
  SourceModel model{family_.manifest.architectures.front()};
  CheckpointReader reader(checkpoint_);
  std::map<std::string, SourceTensor> tensors;
  for (const Node& note : notes_) {
    if (note.op == "weight" && is_piece(note)) {
      add_piece(reader, note, tensors[note.word("gguf")]);
    } else if (note.op == "weight") {
      tensors[note.word("gguf")] = stored_tensor(reader, note);
    }
    if (note.op == "gguf_tensor") tensors[note.word("name")] = computed_tensor(note);
    if (note.op == "gguf_setting" && note.word("key") == "architecture") {
      model.architecture = note.word("value");
    }
  }
  for (const Node& note : notes_) {
    if (note.op != "gguf_order") continue;
    for (const char* suffix : {"", ".weight", ".bias"}) {
      const auto found = tensors.find(note.word("name") + suffix);
      if (found != tensors.end()) set_order(found->second, note);
    }
  }
  for (auto& [name, tensor] : tensors) model.tensors.push_back(std::move(tensor));
  model.sort_tensors();
  for (const auto& [name, tensor] : checkpoint_.tensors()) {
    if (!reader.has_read(tensor)) model.left_out.push_back(name);
  }
  return model;
}

SourceModel Conversion::source() const {
  SourceModel model = tensors();
  GgufMetadata& metadata = model.metadata;
  metadata.set("general.architecture", model.architecture);
  metadata.set("general.type", "model");
  metadata.set("general.name", model_name(checkpoint_.path()));
  add_settings(notes_, model);
  add_derived_settings(checkpoint_, causal_, model);
  add_dense_modules(checkpoint_, model);
  add_stored_advice(checkpoint_, metadata);
  add_text_settings(read_text_settings(checkpoint_), metadata);
  add_tokenizer(checkpoint_, tokenizer_notes(notes_, family_),
                metadata.count(model.architecture + ".vocab_size").value_or(0), metadata);
  return model;
}

std::vector<std::string> Conversion::check(const std::filesystem::path& gguf) const {
  Checkpoint converted = Checkpoint::open(gguf);
  converted.set_text_rules(text_rules_of(family_));
  const BuildOptions options{.entry = gives_logits(family_, checkpoint_) ? "logits" : "hidden"};
  const Graph original = build_graph(family_.family(), checkpoint_, options);
  if (const auto difference =
          find_difference(original, build_graph(family_.family(), converted, options))) {
    fail("{}: a GGUF of {} has no setting for this model's {}, and so would give other results",
         checkpoint_.path().string(), converted.architecture(), *difference);
  }
  check_tokenizer(checkpoint_, converted);
  if (original.skipped_settings.empty()) return {};
  return {describe_skipped_settings(original)};
}

}  // namespace tensai
