// For a family that brings more than a graph: ops of its own, rules for its models' text, or a
// pipeline.
#pragma once

#include "tensai/own_op.hpp"
#include "tensai/pipeline.hpp"
#include "tensai/text_rules.hpp"

namespace tensai {

struct FamilyExtras {
  std::vector<OwnOp> ops;
  TextRules text;
  // Gives nothing for a checkpoint that has only the text model.
  std::optional<Pipeline> (*open_pipeline)(Model& model) = nullptr;
};

namespace detail {

template <void (*Describe)(Model&), const FamilyExtras& Extras>
struct ExtendedFamily {
  static Devices devices() {
    Devices devices;
    devices.push_back(std::make_unique<OwnOpDevice>(Extras.ops));
    return devices;
  }

  static constexpr tensai_plugin kAsFamily = plugin_entry<FamilyKind<Describe>>();
  static constexpr tensai_plugin kAsBackend = plugin_entry<BackendKind<devices>>();

  static tensai_status init(const tensai_host* host) {
    const tensai_status status = kAsFamily.init(host);
    return status.failed != 0 ? status : kAsBackend.init(host);
  }

  static constexpr tensai_pipeline_interface kPipeline{
      sizeof(tensai_pipeline_interface),
      [](const tensai_model* source, const tensai_pipeline** out) {
        return guarded([&] {
          Model model(adopt(source));
          std::optional<Pipeline> opened = Extras.open_pipeline(model);
          *out = opened ? &(new ExportedPipeline{*std::move(opened)})->table : nullptr;
        });
      }};

  static const void* get_interface(const char* id) {
    if (std::string_view(id) == TENSAI_PIPELINE_ID && Extras.open_pipeline != nullptr)
      return &kPipeline;
    static const tensai_text_interface text = Extras.text.abi();
    if (std::string_view(id) == TENSAI_TEXT_ID) return &text;
    if (const void* family = kAsFamily.get_interface(id)) return family;
    return Extras.ops.empty() ? nullptr : kAsBackend.get_interface(id);
  }

  static constexpr tensai_plugin kEntry{sizeof(tensai_plugin), TENSAI_ABI_MAJOR, TENSAI_ABI_MINOR,
                                        init, get_interface};
};

}  // namespace detail
}  // namespace tensai

// In place of TENSAI_FAMILY. `extras` is a `const tensai::FamilyExtras` at namespace scope.
#define TENSAI_FAMILY_WITH(describe, extras)           \
  extern "C" const tensai_plugin tensai_plugin_entry = \
      tensai::detail::ExtendedFamily<(describe), (extras)>::kEntry
