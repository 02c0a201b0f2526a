#include "host/core/engine/family_pipeline.hpp"

#include "host/core/graph/builder.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {

std::unique_ptr<FamilyPipeline> FamilyPipeline::open(const Plugin& family,
                                                     const Checkpoint& checkpoint, Load load) {
  const void* offered = family.entry->get_interface(TENSAI_PIPELINE_ID);
  if (offered == nullptr) return nullptr;
  const auto& interface =
      adopt_table(offered, &tensai_pipeline_interface::open, "tensai_pipeline_interface");
  const tensai_pipeline* table = nullptr;
  show_settings(checkpoint,
                [&](const tensai_model& model) { check(interface.open(&model, &table)); });
  return table != nullptr ? std::make_unique<FamilyPipeline>(table, std::move(load)) : nullptr;
}

FamilyPipeline::FamilyPipeline(const tensai_pipeline* table, Load load)
    : table_(adopt(table)), load_(std::move(load)) {}

Engine& FamilyPipeline::engine(const std::string& program) {
  const auto found = engines_.find(program);
  return *(found != engines_.end() ? found : engines_.emplace(program, load_(program)).first)
              ->second;
}

bool FamilyPipeline::has_changed_files() const {
  return std::ranges::any_of(engines_,
                             [](const auto& entry) { return entry.second->has_changed_files(); });
}

FamilyPipeline::Picture FamilyPipeline::open_picture(std::string_view file) const {
  const tensai_picture* opened = nullptr;
  check(table_.open_picture(table_.self, file.data(), file.size(), &opened));
  return {new tensai_picture(adopt(opened)), [](const tensai_picture* picture) {
            picture->close(picture->self);
            delete picture;
          }};
}

FloatRows FamilyPipeline::encode(const tensai_picture& picture, size_t part) {
  const tensai_runner runner{sizeof runner, this,
                             [](void* self, const char* program, const tensai_rows* inputs,
                                uint64_t input_count, tensai_rows* outputs, uint64_t output_count) {
                               return guarded([&] {
                                 static_cast<FamilyPipeline*>(self)->run(
                                     program, {inputs, input_count}, {outputs, output_count});
                               });
                             }};
  tensai_rows rows{};
  check(picture.encode(picture.self, static_cast<uint32_t>(part), &runner, &rows));
  if (rows.count != picture.part_rows[part]) {
    fail("the family made {} rows for a part of a picture that has {}", rows.count,
         picture.part_rows[part]);
  }
  return FloatRows::from_abi(rows);
}

void FamilyPipeline::run(const std::string& program, std::span<const tensai_rows> inputs,
                         std::span<tensai_rows> outputs) {
  Engine& own = engine(program);
  const size_t rows = inputs.empty() ? 0 : inputs.front().count;
  if (rows == 0 || rows > own.plan().context) {
    fail("the program {} takes 1 to {} rows, not {}", program, own.plan().context, rows);
  }
  std::vector<InputRows> given;
  for (const tensai_rows& input : inputs) {
    if (input.count != rows) fail("the inputs of the program {} differ in their rows", program);
    given.push_back({input.name, 0, input.width, FloatRows::from_abi(input).values});
  }
  Sequence sequence = own.start();
  const std::vector<Token> tokens(rows);
  own.step({.sequence = &sequence, .tokens = tokens, .outputs = 0, .inputs = given});
  for (tensai_rows& output : outputs) {
    const auto& declared = own.plan().graph.results;
    const auto found = declared.find(output.name);
    if (found == declared.end()) fail("the program {} has no output '{}'", program, output.name);
    output = FloatRows{own.exposed(found->second), found->second.size()}.abi(output.name);
  }
}

}  // namespace tensai
