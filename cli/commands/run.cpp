#include <cmath>

#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/picture_flags.hpp"
#include "cli/reply_flags.hpp"
#include "cli/reply_printer.hpp"
#include "host/inference/batch/preamble.hpp"

namespace tensai::cli::run_command {
namespace {

constexpr Flag kPrompt{"prompt", "TEXT", "the whole prompt: stdin is then never read"};
constexpr Flag kRaw{"raw", "", "continue the text as it is, with no chat template; -n is then 256"};
constexpr Flag kSchema{"schema", "FILE", "a JSON Schema that the answer must meet"};
constexpr size_t kRawTokens = 256;

std::string prompt_text(const Arguments& arguments) {
  if (!arguments.has(kPrompt)) return join_prompt(arguments.operands());
  if (!arguments.operands().empty()) {
    fail_usage("give the prompt with -prompt or as arguments, not both");
  }
  std::string text = arguments.only(kPrompt);
  check_text(text, "the text of -prompt");
  return text;
}

std::optional<Grammar> user_grammar(const Arguments& arguments) {
  if (!arguments.has(kSchema)) return std::nullopt;
  const std::string path = arguments.only(kSchema);
  return Grammar::from_schema(read_text(path), {.origin = path});
}

bool has_stopped(const Reply& reply) {
  return reply.finish() == Finish::end_token || reply.finish() == Finish::stop_string;
}

Json to_json(const DialogueTurn& turn, bool shows_reasoning) {
  const auto total = [&](auto figure) {
    std::decay_t<std::invoke_result_t<decltype(figure), const Generated&>> sum{};
    for (const Generated& round : turn.rounds) sum += std::invoke(figure, round);
    return sum;
  };
  const Generated& last = turn.rounds.back();
  const DraftCounts drafts = total(&Generated::drafts);
  Json::Fields fields{{"content", turn.text.answer},
                      {"finish", std::string(has_stopped(last.reply) ? "stop" : "length")},
                      {"prompt_tokens", total(&Generated::prompt_tokens)},
                      {"completion_tokens",
                       total([](const Generated& round) { return round.reply.tokens().size(); })},
                      {"prefill_ms", std::lround(total(&Generated::prefill_seconds) * 1000)},
                      {"total_ms", std::lround(total(&Generated::total_seconds) * 1000)},
                      {"tok_per_sec", last.tokens_per_second()},
                      {"drafted_tokens", drafts.drafted},
                      {"accepted_tokens", drafts.accepted}};
  if (shows_reasoning) fields.emplace_back("reasoning_content", turn.text.reasoning);
  return Json::object(fields);
}

void run(const Arguments& arguments) {
  const bool raw = arguments.has(kRaw);
  const bool json = arguments.has(kJson);
  for (const Flag& flag : chat_flags()) arguments.allow_one_of({kRaw, flag});
  for (const Flag& flag : {kRaw, kSchema}) arguments.allow_one_of({flag, kTool});
  arguments.allow_one_of({kRaw, kImage});
  check_sampling_flags(arguments);
  const std::vector<LocalTool> tools = local_tools(arguments);
  refuse_model_as_text(arguments);
  ModelOptions options = replying_model_options(arguments);
  const std::vector<PictureFile> pictures = user_pictures(arguments, options);
  const ChatOptions chat = chat_options(arguments);
  arguments.count(kMaxTokens, 0);  // checked before the model is opened
  const std::optional<TemplateSource> source = user_template(arguments);
  const std::optional<Grammar> grammar = user_grammar(arguments);
  const std::string text = prompt_text(arguments);
  // A raw prompt may be a BOS alone.
  if (text.empty() && !raw && pictures.empty())
    fail_usage("the prompt is empty: give it as an argument or on stdin");

  OpenedModel model(options, make_log(arguments));
  Prompter prompter(model, source);
  ReplyOptions reply = reply_options(arguments, model, stored_model(arguments));
  if (raw && !arguments.has(kMaxTokens)) reply.max_tokens = std::min(reply.max_tokens, kRawTokens);
  const bool shows_reasoning = chat.think.value_or(false);
  ReplyPrinter printer(shows_reasoning);
  Listener listener;
  if (!json) listener.on_text = [&](const ReplyText& piece) { printer.add(piece); };
  DialogueTurn turn;
  std::string miss;
  if (tools.empty()) {
    const Prompt prompt =
        raw ? prompter.raw(text) : prompter.chat(make_request(chat, text, pictures));
    if (grammar) reply.constraint = {*grammar, make_token_trie(prompter.tokenizer())};
    const size_t preamble = raw || chat.system.empty()
                                ? 0
                                : preamble_tokens(make_request(chat, "."), prompt,
                                                  prompter.format(), prompter.tokenizer());
    turn.rounds.push_back(generate(model, prompter.tokenizer(), prompt, reply, listener, preamble));
    turn.text = turn.rounds.back().reply.text();
    if (grammar && has_stopped(turn.rounds.back().reply)) {
      miss = grammar->find_miss(turn.text.answer);
    }
  } else {
    turn = Dialogue(model, prompter, chat, reply, tools).say(text, listener, pictures);
  }
  if (json) {
    print_line(to_json(turn, shows_reasoning).text());
  } else {
    printer.end_line();
  }
  report(turn, model.log());
  if (!miss.empty()) throw Error(miss);
}

const bool kAdded = add_command(
    {.name = "run",
     .operands = "[PROMPT...]",
     .summary = "Reply to a prompt. A pipe or a file on stdin comes before it, or in place of `-`.",
     .flags = {{kPrompt, kImage, kMmproj, kRaw, kSchema, kMaxTokens, kJson},
               chat_flags(),
               tool_flags(),
               sampling_flags(),
               speculation_flags(),
               model_flags()},
     .run = run});

}  // namespace
}  // namespace tensai::cli::run_command
