// Idefics3 and SmolVLM: a SigLIP tower and a connector in front of a Llama. In GGUF the text model
// is a file of the llama family, and the rest an `mmproj`.
#include "tensai/extras.hpp"
#include "tensai/llama.hpp"
#include "tensai/pictures.hpp"
#include "tiling.hpp"

namespace idefics3 {
namespace {

const Name kVision{"vision.", "vision_config."};
const Name kProcessor{"vision.", "image_processor."};
// A tower is small beside its text model, and int4 would blur what it sees.
const ProjectionOptions kWithBias{true, {.least_bits = 8}};

struct Tower {
  const Model& model;
  size_t width = model.count(kVision + Name{"embedding_length", "hidden_size"}, 1152);
  size_t side = model.count(kVision + "image_size", 224);
  size_t patch = model.count(kVision + "patch_size", 32);
  // So many patches each way make one row for the text model.
  size_t merged = model.count({"vision.projector.scale_factor", "scale_factor"}, 2);
  size_t grid = side / patch;
};

void describe_text(Model& model) {
  if (const std::string type = model.word({"", "model_type"}, "llama"); type != "llama") {
    model.unsupported({"", "model_type"}, type);
  }
  for (const char* key : {"rope_interleaved", "use_resampler", "qk_layer_norms", "is_decoder",
                          "add_cross_attention"}) {
    model.refuse_if_set({"", key});
  }
  for (const char* key :
       {"is_llama_config", "perceiver_config", "pixel_shuffle_factor", "scale_factor"}) {
    model.ignore_settings({{"", key}});
  }
  model.note_word("architecture", "llama");
  const Decoder decoder{model};
  decoder.finish(llama::layers(decoder, embed(decoder.table)));
}

Value tower_attention(const Scope& layer, const Value& x, size_t heads) {
  const auto project = [&](const Name& module) {
    return reshape(layer.project(module, x, x.width(), kWithBias), {heads, x.width() / heads});
  };
  const Value queries = project(kQueries);
  const Value keys = project(kKeys);
  const Value attended = attend_both_ways(queries, keys, project(kValues), 0, {.may_round = true});
  return layer.project({"attn_out", "self_attn.out_proj"}, attended, x.width(), kWithBias);
}

Value tower_feed_forward(const Scope& layer, const Value& x, const std::string& activation) {
  Name up{"ffn_up", "mlp.fc1"};
  Name down{"ffn_down", "mlp.fc2"};
  // The first GGUFs, which are still the most downloaded, have these two names the wrong way round.
  if (layer.model.tensor_shape(layer.prefix + up + ".weight").back() != x.width())
    std::swap(up.gguf, down.gguf);
  const Value hidden = layer.project(up, x, layer.rows(up, x.width()), kWithBias);
  return layer.project(down, unary(activation, hidden), x.width(), kWithBias);
}

// From one tile's patches to their features.
void describe_tower(Model& model) {
  const Tower tower{model};
  const size_t layers = model.count(kVision + Name{"block_count", "num_hidden_layers"}, 12);
  const size_t heads =
      model.count(kVision + Name{"attention.head_count", "num_attention_heads"}, 16);
  const double epsilon =
      model.number(kVision + Name{"attention.layer_norm_epsilon", "layer_norm_eps"}, 1e-6);
  const std::string activation =
      read_activation(model, kVision + Name{"", "hidden_act"}, "gelu_pytorch_tanh");
  for (const char* key : {"feed_forward_length", "projection_dim", "preproc_image_size"})
    model.ignore_settings({kVision + Name{key, ""}});
  for (const char* key : {"intermediate_size", "num_channels", "size", "use_base_siglip",
                          "is_decoder", "add_cross_attention"}) {
    model.ignore_settings({kVision + Name{"", key}});
  }
  model.ignore_gguf_tensors("mm.");

  const Scope root{model, {"v.", "model.vision_model."}};
  Value x = root.project({"patch_embd", "embeddings.patch_embedding"},
                         input(model, "patches", {3 * tower.patch * tower.patch}), tower.width,
                         {true, {.least_bits = 16, .flattened = true}});
  x = x + embed_positions(root.weight({"position_embd", "embeddings.position_embedding"},
                                      {tower.grid * tower.grid, tower.width}));
  for (size_t index = 0; index < layers; ++index) {
    model.begin_layer(index);
    const Scope layer = root / Name{text("blk.", index, "."), text("encoder.layers.", index, ".")};
    x = x + tower_attention(layer, layer.layer_norm({"ln1", "layer_norm1"}, x, epsilon), heads);
    x = x +
        tower_feed_forward(layer, layer.layer_norm({"ln2", "layer_norm2"}, x, epsilon), activation);
  }
  model.declare({"features", root.layer_norm({"post_ln", "post_layernorm"}, x, epsilon)});
  model.declare({"context_length", tower.grid * tower.grid});
  model.declare({"settings_prefix", std::string(model.is_gguf() ? "clip.vision." : kVision.hf)});
}

// From the features of a square of patches, side by side, to a row for the text model.
void describe_connector(Model& model) {
  const Tower tower{model};
  const Scope root{model};
  const Name matrix{"mm.model.fc", "model.connector.modality_projection.proj"};
  const Value x = input(model, "features", {tower.width * tower.merged * tower.merged});
  model.ignore_gguf_tensors("v.");
  model.declare(
      {"rows", root.project(matrix, x, root.rows(matrix, x.width()), {false, kWithBias.weight})});
  model.declare({"context_length", tower.grid * tower.grid});
}

void describe(Model& model) {
  if (model.program().empty()) describe_text(model);
  if (model.program() == "tower") describe_tower(model);
  if (model.program() == "connector") describe_connector(model);
}

struct Processor {
  size_t side;
  size_t patch;
  size_t merged;
  size_t longest_edge;
  bool splits;
  Numbers means;
  Numbers deviations;

  size_t grid() const { return side / patch; }
  size_t rows_a_tile() const { return grid() * grid() / (merged * merged); }

  // A row for each patch, with its colours one after the other.
  std::vector<float> patches_of(const Pixels& tile) const {
    std::vector<float> values(3 * side * side);
    auto value = values.begin();
    for (size_t index = 0; index < grid() * grid(); ++index) {
      for (size_t colour = 0; colour < 3; ++colour) {
        const auto mean = static_cast<float>(means[colour]);
        const auto deviation = static_cast<float>(deviations[colour]);
        for (size_t y = 0; y < patch; ++y) {
          const uint8_t* row = tile.at(index % grid() * patch, index / grid() * patch + y) + colour;
          for (size_t x = 0; x < patch; ++x)
            *value++ = (static_cast<float>(row[3 * x]) / 255 - mean) / deviation;
        }
      }
    }
    return values;
  }

  FloatRows encode(const Pixels& tile, const Runner& runner) const {
    const std::vector<float> patches = patches_of(tile);
    const FloatRows features =
        runner.run("tower", {{"patches", {patches, 3 * patch * patch}}}, {"features"})[0];
    std::vector<float> squares;
    squares.reserve(features.values.size());
    for (size_t index = 0; index < rows_a_tile(); ++index) {
      const size_t across = grid() / merged;
      const size_t corner = (index / across * grid() + index % across) * merged;
      for (size_t y = 0; y < merged; ++y) {
        const float* run = features[corner + y * grid()].data();
        squares.insert(squares.end(), run, run + merged * features.width);
      }
    }
    const FloatRows joined{squares, features.width * merged * merged};
    return runner.run("connector", {{"features", joined}}, {"rows"})[0];
  }

  OpenedPicture open(std::span<const std::byte> file) const {
    Pixels picture = decode_picture(file);
    const Tiling tiling = Tiling::of({picture.width, picture.height}, longest_edge, side, splits);
    return {tiling.prompt(rows_a_tile()),
            std::vector<uint32_t>(tiling.details() + 1, rows_a_tile()),
            [this, tiling, picture = std::move(picture), is_fitted = false](
                size_t part, const Runner& runner) mutable {
              if (!is_fitted) picture = tiling.fit(picture);
              is_fitted = true;
              return encode(tiling.tile(picture, part), runner);
            }};
  }
};

Numbers read_colours(const Model& model, const Name& key) {
  Numbers values = model.has(key) ? model.numbers(key) : Numbers(3, 0.5);
  if (values.size() != 3 || !std::isnormal(values[0] * values[1] * values[2]))
    model.reject(key, "three numbers other than 0");
  return values;
}

// These have the same values in every published model.
void require_usual_processing(const Model& model, size_t side) {
  for (const char* key : {"do_convert_rgb", "do_resize", "do_rescale", "do_normalize"}) {
    if (const Name flag = kProcessor + Name{"", key}; !model.flag(flag, true))
      model.unsupported(flag, "false");
  }
  const double lanczos = 1;
  for (const auto& [key, usual] : {std::pair("resample", lanczos),
                                   {"rescale_factor", 1.0 / 255},
                                   {"max_image_size.longest_edge", static_cast<double>(side)}}) {
    const Name setting = kProcessor + Name{"", key};
    if (const double value = model.number(setting, usual); std::abs(value - usual) > 1e-8)
      model.unsupported(setting, text(value));
  }
}

std::optional<Pipeline> open_pipeline(Model& model) {
  constexpr size_t kLongestEdge = 4096;
  const Tower tower{model};
  if (tower.side > kLongestEdge || tower.side % (tower.patch * tower.merged) != 0)
    model.reject(kVision + "image_size", "at most 4096, in whole squares of patches");
  require_usual_processing(model, tower.side);
  const Name edge = kProcessor + Name{"preproc_image_size", "size.longest_edge"};
  const Processor processor{.side = tower.side,
                            .patch = tower.patch,
                            .merged = tower.merged,
                            .longest_edge = model.count(edge, 4 * tower.side),
                            .splits = model.flag(kProcessor + Name{"", "do_image_splitting"}, true),
                            .means = read_colours(model, kProcessor + "image_mean"),
                            .deviations = read_colours(model, kProcessor + "image_std")};
  // The vocabulary has markers for six rows and columns.
  if (processor.longest_edge > std::min(kLongestEdge, 6 * tower.side))
    model.reject(edge, "at most 4096, and six tiles");
  return Pipeline{.programs = {"tower", "connector"},
                  .picture_marker = kRowMarker,
                  .row_marker = kRowMarker,
                  .open_picture = [processor](auto file) { return processor.open(file); }};
}

const FamilyExtras kExtras{.open_pipeline = open_pipeline};

}  // namespace
}  // namespace idefics3

TENSAI_FAMILY_WITH(idefics3::describe, idefics3::kExtras);
