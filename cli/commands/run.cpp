#include <cmath>

#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/reply_flags.hpp"
#include "cli/reply_printer.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kPrompt{"prompt", "TEXT", "the prompt, in place of arguments"};
constexpr Flag kRaw{"raw", "", "continue the text as it is, with no chat template; -n is then 256"};
constexpr Flag kSchema{"schema", "FILE", "a JSON Schema that the answer must meet"};
constexpr size_t kRawTokens = 256;

std::string prompt_text(const Arguments& arguments) {
  std::vector<std::string> words = arguments.operands();
  if (arguments.has(kPrompt)) {
    if (!words.empty()) fail_usage("give the prompt with -prompt or as arguments, not both");
    words = {arguments.text(kPrompt)};
  }
  return join_words(words, read_prompt);
}

std::optional<Grammar> user_grammar(const Arguments& arguments) {
  if (!arguments.has(kSchema)) return std::nullopt;
  const std::string path = arguments.text(kSchema);
  const std::string schema = read_text(path);
  try {
    return Grammar::from_schema(schema, {.origin = path, .strict = true});
  } catch (const Error& error) {
    // This fails too unless the fault was only a keyword that can't be enforced.
    Grammar relaxed = Grammar::from_schema(schema, {.origin = path});
    make_log(arguments).notice(fmt::format("{}; the answer may not meet it", error.what()));
    return relaxed;
  }
}

Json to_json(const Generated& generated, bool shows_reasoning) {
  const Reply& reply = generated.reply;
  Json::Fields fields{
      {"content", reply.text().answer},
      {"finish", std::string(reply.finish() == Finish::end_token ? "stop" : "length")},
      {"prompt_tokens", generated.prompt_tokens},
      {"completion_tokens", reply.tokens().size()},
      {"prefill_ms", std::lround(generated.prefill_seconds * 1000)},
      {"total_ms", std::lround(generated.total_seconds * 1000)},
      {"tok_per_sec", generated.tokens_per_second()},
      {"drafted_tokens", generated.drafts.drafted},
      {"accepted_tokens", generated.drafts.accepted}};
  if (shows_reasoning) fields.emplace_back("reasoning_content", reply.text().reasoning);
  return Json::object(fields);
}

void run(const Arguments& arguments) {
  const bool raw = arguments.has(kRaw);
  const bool json = arguments.has(kJson);
  for (const Flag& flag : chat_flags()) arguments.allow_one_of({kRaw, flag});
  check_sampling_flags(arguments);
  const ModelOptions options = replying_model_options(arguments);
  const ChatOptions chat = chat_options(arguments);
  const size_t most =
      raw && !arguments.has(kMaxTokens) ? kRawTokens : arguments.count(kMaxTokens, 0);
  const std::optional<TemplateSource> source = user_template(arguments);
  const std::optional<Grammar> grammar = user_grammar(arguments);
  const std::string text = prompt_text(arguments);
  // A raw prompt may be a BOS alone.
  if (text.empty() && !raw) fail_usage("the prompt is empty: give it as an argument or on stdin");

  OpenedModel model(options, make_log(arguments));
  Prompter prompter(model, source);
  ReplyOptions reply{sampling_options(arguments, model), most};
  const Prompt prompt = raw ? prompter.raw(text) : prompter.chat(make_request(chat, {}, text));
  if (grammar) reply.constraint = {*grammar, make_token_trie(prompter.tokenizer())};

  const bool shows_reasoning = chat.think.value_or(false);
  ReplyPrinter printer(shows_reasoning);
  Listener listener;
  if (!json) listener.on_text = [&](const ReplyText& piece) { printer.add(piece); };
  const Generated generated = generate(model, prompter.tokenizer(), prompt, reply, listener);
  if (json) {
    print_line(to_json(generated, shows_reasoning).text());
  } else {
    printer.end_line();
  }
  report(generated, model.log());
}

const bool kAdded = add_command(
    {.name = "run",
     .operands = "[PROMPT...]",
     .summary = "Reply to a prompt. Stdin is read if there is none, or in place of `-`.",
     .flags = {{kPrompt, kRaw, kSchema, kMaxTokens, kJson},
               chat_flags(),
               sampling_flags(),
               speculation_flags(),
               model_flags()},
     .run = run});

}  // namespace
}  // namespace tensai::cli
