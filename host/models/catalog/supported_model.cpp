#include "host/models/catalog/supported_model.hpp"

#include "host/core/engine/family_text.hpp"
#include "host/core/engine/plan.hpp"
#include "host/core/graph/builder.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

namespace fs = std::filesystem;

HubOptions screening_options(std::span<const fs::path> first_folders) {
  HubOptions options = HubOptions::from_environment();
  options.screen = [folders = std::vector(std::from_range, first_folders)](
                       const fs::path& path, const ArrivingFiles& arriving) {
    Checkpoint checkpoint = arriving.empty() ? Checkpoint::open_without_weights(path)
                                             : Checkpoint::open(path, arriving);
    checkpoint.refuse_quantized_config();
    Registry registry(plugin_folders(folders), host_services());
    check_supported(registry.family_for(checkpoint.architecture()).family(), checkpoint);
    adopt_text_rules(checkpoint, registry);
    Tokenizer::load(checkpoint);
  };
  return options;
}

fs::path resolve_supported_model(std::string_view reference,
                                 std::span<const fs::path> first_folders) {
  return resolve_model(reference, ModelFiles::all, screening_options(first_folders));
}

}  // namespace tensai
