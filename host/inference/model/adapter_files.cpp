#include "host/inference/model/adapter_files.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/pattern.hpp"
#include "tensai/node.hpp"

namespace tensai {
namespace {

using Module = Adapter::Module;

// How a tensor's name ends, after its module's.
struct TensorRole {
  std::string_view suffix;
  const Tensor* Module::* field;
};

constexpr std::array kPeftRoles{
    TensorRole{".lora_A.weight", &Module::a},        TensorRole{".lora_B.weight", &Module::b},
    TensorRole{".lora_embedding_A", &Module::a},     TensorRole{".lora_embedding_B", &Module::b},
    TensorRole{".base_layer.weight", &Module::base}, TensorRole{".weight", &Module::base}};
constexpr std::array kGgufRoles{TensorRole{".weight.lora_a", &Module::a},
                                TensorRole{".weight.lora_b", &Module::b}};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

bool is_switched_on(const Setting& setting) {
  return std::visit(
      [](const auto& value) {
        if constexpr (requires { value.empty(); }) {
          return !value.empty();
        } else {
          return value != 0;
        }
      },
      setting);
}

// PEFT gains variants all the time. Each is turned on by a `use_` flag or by a `_config` object.
bool is_variant(std::string_view key) {
  if (key.starts_with("use_")) return key != "use_rslora";
  if (key.ends_with("_config")) {
    // These matter only while an adapter is made or trained.
    return !is_among(key, {"astra_config", "corda_config", "eva_config", "loftq_config",
                           "lora_ga_config", "megatron_config", "runtime_config", "velora_config"});
  }
  return is_among(
      key, {"alora_invocation_tokens", "ensure_weight_tying", "layer_replication", "lora_bias",
            "modules_to_save", "target_parameters", "trainable_token_indices"});
}

void refuse_peft_variants(const SettingsFile& config) {
  const std::string path = config.path().string();
  if (const auto type = config.string("peft_type"); type != "LORA")
    fail("{}: peft_type is {}, and only LORA is supported", path, type.value_or("missing"));
  for (const auto& [key, value] : config.values()) {
    const std::string_view top = std::string_view(key).substr(0, key.find('.'));
    if (is_variant(top) && is_switched_on(value)) fail("{}: {} is not supported", path, top);
  }
  if (const auto bias = config.string("bias"); bias && bias != "none")
    fail("{}: bias is {}, and only none is supported", path, *bias);
  const auto* start = std::get_if<std::string_view>(config.find("init_lora_weights"));
  if (start != nullptr && !is_among(*start, {"gaussian", "eva", "orthogonal", "mica"})) {
    fail(
        "{}: init_lora_weights is {}, which changes the base model too; have PEFT save it as "
        "plain LoRA",
        path, *start);
  }
}

// One of PEFT's numbers, with its exceptions for the modules whose names end as a pattern says.
class NumberByModule {
 public:
  NumberByModule(const Adapter& adapter, std::string_view key, const std::string& patterns) {
    constexpr double kPeftDefault = 8;
    constexpr size_t kMostMatches = size_t{1} << 20;
    const SettingsFile& config = adapter.file.config();
    usual_ = config.number(key).value_or(kPeftDefault);
    within_file(config.path(), [&] {
      // The first that matches counts, and PEFT writes them sorted, as they are here.
      for (const std::string& name : config.values() | std::views::keys) {
        if (!name.starts_with(patterns + '.')) continue;
        if (exceptions_.size() * adapter.modules.size() > kMostMatches)
          fail("{} has too many entries", patterns);
        exceptions_.emplace_back(tokenizer::Pattern::metered_regex(fmt::format(
                                     R"(\A(.*\.)?({})\z)", name.substr(patterns.size() + 1))),
                                 *config.number(name));
      }
    });
  }

  double of(std::string_view module) const {
    for (const auto& [pattern, number] : exceptions_) {
      bool matches = false;
      pattern.for_each_part(module, [&](std::string_view, bool matched) { matches |= matched; });
      if (matches) return number;
    }
    return usual_;
  }

 private:
  double usual_;
  std::vector<std::pair<tokenizer::Pattern, double>> exceptions_;
};

void gather_modules(Adapter& adapter, std::span<const TensorRole> roles, std::string_view prefix) {
  for (const auto& [key, tensor] : adapter.file.tensors()) {
    std::string_view name = key;
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    const auto role = std::ranges::find_if(
        roles, [&](const TensorRole& each) { return name.ends_with(each.suffix); });
    if (role == roles.end() || tensor.shape.size() != 2)
      fail("the tensor {} is no part of plain LoRA, and is not supported", key);
    name.remove_suffix(role->suffix.size());
    adapter.modules[std::string(name)].*role->field = &tensor;
  }
  if (std::ranges::none_of(adapter.modules | std::views::values, &Module::a))
    fail("it holds no LoRA matrices");
}

// 0 for a module that has only a copy of the base.
double rank_of(const Module& module, std::string_view name) {
  if (module.a == nullptr && module.b == nullptr) return 0;
  if (module.a == nullptr || module.b == nullptr) fail("{} has only one of its two matrices", name);
  const size_t rank = module.b->shape[1];
  if (module.a->shape[module.is_a_transposed ? 1 : 0] != rank) {
    fail("the matrices of {} are {} and {}, which differ in their rank", name,
         shape_text(module.a->shape), shape_text(module.b->shape));
  }
  return static_cast<double>(rank);
}

void read_peft(Adapter& adapter, double scale) {
  const SettingsFile& config = adapter.file.config();
  refuse_peft_variants(config);
  const std::filesystem::path& weights = adapter.file.files().front().path();
  within_file(weights, [&] { gather_modules(adapter, kPeftRoles, "base_model.model."); });
  const NumberByModule ranks(adapter, "r", "rank_pattern");
  const NumberByModule alphas(adapter, "lora_alpha", "alpha_pattern");
  const bool is_stabilized = config.flag("use_rslora").value_or(false);
  within_file(adapter.file.path(), [&] {
    for (auto& [name, module] : adapter.modules) {
      const double rank = rank_of(module, name);
      if (rank == 0) continue;
      if (rank != ranks.of(name))
        fail("{} has the rank {}, and adapter_config.json says {}", name, rank, ranks.of(name));
      module.scale = scale * alphas.of(name) / (is_stabilized ? std::sqrt(rank) : rank);
    }
  });
}

void read_gguf_adapter(Adapter& adapter, double scale) {
  const SettingsFile& config = adapter.file.config();
  if (config.string("general.type") != "adapter" || config.string("adapter.type") != "lora")
    fail("this is no LoRA adapter; a model is given with -model");
  if (constexpr auto kKey = "adapter.alora.invocation_tokens"; config.find(kKey) != nullptr)
    fail("{} is not supported", kKey);
  gather_modules(adapter, kGgufRoles, "");
  const double alpha = config.number("adapter.lora.alpha").value_or(0);
  for (auto& [name, module] : adapter.modules) {
    module.is_a_transposed = name.ends_with("token_embd");
    const double rank = rank_of(module, name);
    module.scale = alpha == 0 ? scale : scale * alpha / rank;
  }
}

}  // namespace

std::shared_ptr<const Adapter> read_adapter(const std::filesystem::path& path, float scale) {
  const auto adapter = std::make_shared<Adapter>(Checkpoint::open_adapter(path));
  if (adapter->file.container() == Container::safetensors) {
    read_peft(*adapter, scale);
  } else {
    within_file(path, [&] { read_gguf_adapter(*adapter, scale); });
  }
  return adapter;
}

}  // namespace tensai
