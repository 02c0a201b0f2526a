#include "tests/fuzz/model_use/model_use.hpp"

#include "host/text/tokenizer/text_decoder.hpp"
#include "host/text/tokenizer/unicode.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr size_t kWeightBytes = size_t{300} << 10;
constexpr std::string_view kSeparator = "\n====\n";
constexpr std::string_view kSample =
    "<s> I'LL pay 1234567 for the cafe\u0301,\r\n\n ﬁne ①中文😀 <think><|end|> ";

void check_tokens(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  TextDecoder decoder(tokenizer);
  std::string text;
  for (const Token token : tokens) {
    require(token >= 0 && static_cast<size_t>(token) < tokenizer.size(), "ids are tokens");
    text += decoder.push(token);
  }
  require(unicode::is_valid(text + decoder.finish()), "decoded text is UTF-8");
}

// The sanitizer does not watch mapped files.
void check_tensors(const Checkpoint& checkpoint) {
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    for (const std::span<const std::byte> bytes : {tensor.bytes, tensor.scales}) {
      const auto holds = [&](const Mapping& file) {
        return bytes.data() >= file.data() &&
               bytes.data() + bytes.size() <= file.data() + file.size();
      };
      require(bytes.empty() || std::ranges::any_of(checkpoint.files(), holds),
              "a tensor lies in a file");
    }
    require(tensor.bytes.size() + tensor.scales.size() ==
                tensor.encoding->bytes(element_count(tensor.shape)),
            "a tensor has the bytes that its shape needs");
  }
}

}  // namespace

void use_tokenizer(const Checkpoint& checkpoint, std::string_view text) {
  const Tokenizer tokenizer = Tokenizer::load(checkpoint);
  check_tokens(tokenizer, {tokenizer.end_tokens().begin(), tokenizer.end_tokens().end()});
  for (const std::string_view sample : {kSample, text}) {
    check_tokens(tokenizer, tokenizer.encode_raw_prompt(sample));
    check_tokens(tokenizer, tokenizer.encode_with_markers(sample));
  }
}

void use_weights(const Checkpoint& checkpoint, size_t choice) {
  check_tensors(checkpoint);
  constexpr std::array kPrecisions = {Precision::native, Precision::q8, Precision::q4,
                                      Precision::f32};
  PlanOptions options{.precision = kPrecisions.at(choice % kPrecisions.size()),
                      .entry = checkpoint.architecture().contains("bert") ? "hidden" : "logits"};
  if (choice % 3 == 0) options.backends = {"cpu-generic"};
  Engine engine(make_plan(checkpoint, test::built_plugins(), options),
                {.threads = 1, .state_bytes = size_t{4} << 20});
  const Graph& graph = engine.plan().graph;
  const std::vector<Token> tokens{0, static_cast<Token>(graph.vocabulary - 1)};
  Sequence sequence = engine.start();
  require(engine.step({&sequence, tokens, 2}).rows() == 2, "each token has a result");
  if (graph.causal) engine.step({&sequence, std::span(tokens).last(1)});
}

std::vector<fs::path> fixture_folders() {
  std::vector<fs::path> folders;
  for (const auto& entry : fs::directory_iterator(test::fixture(""))) {
    if (fs::file_size(entry.path() / "model.gguf") < kWeightBytes) folders.push_back(entry);
  }
  std::ranges::sort(folders);
  return folders;
}

std::string with_weights(std::string_view input) {
  if (input.size() < kWeightSample) return std::string(input);
  std::string weights(input.substr(input.size() - kWeightSample));
  while (weights.size() < kWeightBytes) weights.append(weights, 0, kWeightBytes - weights.size());
  return weights.insert(0, input);
}

std::string join_files(const std::vector<std::string>& files) {
  std::string input;
  for (const std::string& file : files) input.append(file).append(kSeparator);
  return input;
}

std::vector<std::string_view> split_files(std::string_view input, size_t count) {
  std::vector<std::string_view> files(count);
  for (std::string_view& file : files) {
    file = input.substr(0, input.find(kSeparator));
    input.remove_prefix(std::min(file.size() + kSeparator.size(), input.size()));
  }
  return files;
}

void write_or_remove(const fs::path& path, std::string_view bytes) {
  fs::remove(path);
  if (!bytes.empty()) test::write_file(path, bytes);
}

}  // namespace tensai::fuzz
