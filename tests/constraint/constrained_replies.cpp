// Serves test_constraint.py: reads a job from stdin, and prints what its grammar lets through.
// The argument is a model, of which only the tokenizer is used.
#include <iostream>
#include <nlohmann/json.hpp>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/inference/generate/reply.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxTokens = 20'000;

class Job {
 public:
  Job(const Json& job, const Tokenizer& tokenizer)
      : job_(job),
        tokenizer_(tokenizer),
        convention_(find_convention(ChatTemplate(job.value("template", ""), {}),
                                    job.value("template", ""))),
        prompt_{.marked = {job.value("prompt", "")}, .tokens = {0}} {
    const bool strict = job.value("strict", true);
    for (const Json& tool : job.value("tools", Json::array())) {
      tools_.push_back({tool.at("name"), tool.at("parameters"), strict});
    }
    CallOptions calls{.parallel = job.value("parallel", true)};
    if (job.contains("name")) calls.name = job["name"];
    if (job.contains("schema")) {
      calls.or_answer = Grammar::from_schema(job["schema"].get<std::string>(), {.strict = strict});
    }
    if (job.contains("gbnf")) calls.or_answer = Grammar::from_gbnf(job["gbnf"].get<std::string>());
    const Grammar grammar = convention_ ? call_grammar(*convention_, tools_, calls)
                                        : calls.or_answer.value_or(Grammar::json_object());
    constraint_ = {grammar, make_token_trie(tokenizer)};
  }

  // Whether a model that wants to write this text, and then to end, may do so.
  bool accepts(const std::string& text) const {
    std::vector<Token> tokens = tokenizer_.encode({text});
    tokens.push_back(tokenizer_.end_tokens()[0]);
    Reply reply(tokenizer_, prompt_, {.constraint = constraint_}, SIZE_MAX);
    for (const Token token : tokens) {
      std::vector<float> logits(tokenizer_.size());
      logits[token] = 1;
      reply.take(logits);
      if (reply.finished() || reply.tokens().back() != token) break;
    }
    tokens.pop_back();
    return reply.finished() && std::ranges::equal(reply.tokens(), tokens);
  }

  // Tokens that start with one of the job's `favoured` strings have its logit, and others 0.
  Json draw(uint64_t seed) const {
    std::vector<float> row(tokenizer_.size() + 3);  // padded, as many models' are
    const Json favoured = job_.value("favoured", Json::object());
    for (const auto& [start, logit] : favoured.items()) {
      for (Token token = 0; token < std::ssize(row); ++token) {
        if (tokenizer_.piece(token).starts_with(start)) row[token] = logit;
      }
    }
    const SamplingOptions sampling{
        .temperature = 1, .top_p = job_.value("top_p", 1.0F), .seed = seed};
    Reply reply(tokenizer_, prompt_, {.sampling = sampling, .constraint = constraint_}, kMaxTokens);
    while (!reply.finished()) {
      std::vector<float> logits = row;
      reply.take(logits);
    }
    Json result{{"ended", reply.finish() == Finish::end_token},
                {"reasoning", reply.text().reasoning},
                {"answer", reply.text().answer}};
    if (convention_) result.update(parsed(reply.text()));
    return result;
  }

 private:
  Json parsed(const ReplyText& text) const {
    CallParser parser(*convention_, tools_);
    std::vector<ReplyEvent> events = parser.push(text.reasoning, text.answer);
    std::ranges::move(parser.finish(CallParser::Ending::complete), std::back_inserter(events));
    std::string content;
    std::vector<std::pair<std::string, std::string>> calls;
    for (const auto& [kind, piece, index] : events) {
      if (kind == ReplyEvent::Kind::content) content += piece;
      if (kind == ReplyEvent::Kind::call) calls.emplace_back(piece, "");
      if (kind == ReplyEvent::Kind::arguments) calls.at(index).second += piece;
    }
    return {{"content", content}, {"calls", calls}};
  }

  const Json& job_;
  const Tokenizer& tokenizer_;
  std::optional<Convention> convention_;
  Prompt prompt_;
  std::vector<Tool> tools_;
  std::optional<Constraint> constraint_;
};

Json results(const char* model, const Json& description) {
  const Checkpoint checkpoint = Checkpoint::open_without_weights(model);
  const Tokenizer tokenizer = Tokenizer::load(checkpoint);
  const Job job(description, tokenizer);
  Json result{{"accepted", Json::array()}, {"replies", Json::array()}};
  for (const Json& text : description.value("texts", Json::array())) {
    if (job.accepts(text)) result["accepted"].push_back(text);
  }
  for (const Json& answer : description.value("answers", Json::array())) {
    const Grammar grammar = Grammar::from_schema(description.at("schema").get<std::string>());
    result["misses"].push_back(grammar.find_miss(answer.dump()));
  }
  for (int seed = 0; seed < description.value("draws", 0); ++seed) {
    result["replies"].push_back(job.draw(seed));
  }
  return result;
}

}  // namespace
}  // namespace tensai

int main(int /*count*/, char** arguments) {
  try {
    std::cout << tensai::results(arguments[1], nlohmann::json::parse(std::cin));
  } catch (const std::exception& error) {
    std::cerr << error.what();
    return 1;
  }
}
