#include "cli/reply_flags.hpp"

#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/model/model_defaults.hpp"
#include "host/inference/model/sampling.hpp"
#include "host/inference/wikipedia/wikipedia.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kThink{"think", "", "ask for reasoning and show it; otherwise any is hidden"};
constexpr Flag kNoThink{"nothink", "", "ask for no reasoning, where the template has a way to"};

constexpr Flag kWikipediaUrl{"wikipedia-url", "URL", "the site that -tool asks; {lang} is ja or en",
                             "https://{lang}.wikipedia.org"};

constexpr Flag kTemperature{"temp", "X", "temperature; 0 is greedy", "0"};
constexpr Flag kTopP{"topp", "X", "keep the likeliest tokens with this share; 1 is off", "0.9"};
constexpr Flag kTopK{"topk", "N", "keep this many tokens; 0 is off", "0"};
constexpr Flag kMinP{"minp", "X", "keep tokens this likely, relative to the first; 0 is off", "0"};
constexpr Flag kSeed{"seed", "N", "makes sampling repeatable (default: random)"};
constexpr Flag kRepeat{"repeat", "X", "penalty on recent tokens; 1 is off", "1"};
constexpr Flag kRepeatLast{"repeat-last", "N", "tokens that -repeat looks at; -1 is all", "64"};
constexpr Flag kFrequency{"frequency", "X", "penalty for each use of a token in the reply", "0"};
constexpr Flag kPresence{"presence", "X", "penalty for any use of a token in the reply", "0"};
constexpr Flag kSampling{"sampling", "model", "start from the settings stored with the model"};

constexpr Flag kSpec{"spec", "N", "the most tokens to draft a step; 0 is off (default: adaptive)"};
constexpr Flag kDraft{"draft", "REF", "a small model of the same vocabulary, to draft tokens"};

bool asks_for_stored(const Arguments& arguments) {
  if (arguments.has(kSampling) && arguments.text(kSampling) != "model") {
    fail_usage("-sampling takes only 'model', not '{}'", arguments.text(kSampling));
  }
  return arguments.has(kSampling);
}

SamplingOptions with_flags(const Arguments& arguments, SamplingOptions options) {
  const auto take = [&]<class Number>(const Flag& flag, Number& into) {
    if (!arguments.has(flag)) return;
    into = arguments.number<Number>(flag);
    try {
      validate(options);
    } catch (const Error& error) {
      fail_usage("-{}: {}", flag.name, error.what());
    }
  };
  take(kTemperature, options.temperature);
  take(kTopP, options.top_p);
  take(kTopK, options.top_k);
  take(kMinP, options.min_p);
  take(kRepeat, options.repeat);
  take(kRepeatLast, options.repeat_last);
  take(kFrequency, options.frequency);
  take(kPresence, options.presence);
  if (arguments.has(kSeed)) options.seed = arguments.number<uint64_t>(kSeed);
  return options;
}

}  // namespace

const LocalModel& stored_model(const Arguments& arguments) {
  static std::map<std::string, LocalModel> known;
  if (arguments.command() != "run" && arguments.command() != "chat") return known[""];
  const std::string reference = arguments.text(kModel);
  if (!known.contains(reference)) {
    known[reference] =
        locate_for_defaults(reference, plugin_folders(arguments)).value_or(LocalModel());
  }
  return known[reference];
}

FlagList chat_flags() { return {kSystem, kThink, kNoThink, kChatTemplate}; }

ChatOptions chat_options(const Arguments& arguments) {
  arguments.allow_one_of({kThink, kNoThink});
  ChatOptions options;
  if (arguments.has(kSystem)) options.system = arguments.text(kSystem);
  check_text(options.system, "the text of -system");
  if (!arguments.has(kSystem)) {
    options.system = stored_model(arguments).system;
    check_text(options.system, "the model's system prompt");
  }
  if (arguments.has(kThink) || arguments.has(kNoThink)) options.think = arguments.has(kThink);
  return options;
}

std::optional<TemplateSource> user_template(const Arguments& arguments) {
  if (!arguments.has(kChatTemplate)) return std::nullopt;
  const std::string path = arguments.text(kChatTemplate);
  std::string source = read_text(path);
  if (source.empty()) fail("the template {} is empty", path);
  return TemplateSource{path, {.standard = std::move(source)}};
}

FlagList tool_flags() { return {kTool, kWikipediaUrl}; }

std::vector<LocalTool> local_tools(const Arguments& arguments) {
  if (!arguments.has(kTool)) return {};
  for (const std::string& name : arguments.list(kTool)) {
    if (name != "wikipedia") fail_usage("-tool takes only 'wikipedia', not '{}'", name);
  }
  const std::string site = arguments.text(kWikipediaUrl);
  if (!site.starts_with("https://") && !site.starts_with("http://")) {
    fail_usage("-wikipedia-url must start with https:// or http://, unlike '{}'", site);
  }
  return {wikipedia_tool(site)};
}

FlagList speculation_flags() { return {kSpec, kDraft}; }

ModelOptions replying_model_options(const Arguments& arguments) {
  ModelOptions options = model_options(arguments);
  if (arguments.has(kSpec)) options.most_drafts = arguments.count(kSpec, 0);
  if (arguments.has(kDraft)) {
    options.draft = arguments.text(kDraft);
    if (options.draft.empty()) fail_usage("-draft is empty");
  }
  // The name is kept, by which a cached copy's small files are completed.
  std::string reference = options.reference;
  options = with_companions(std::move(options), stored_model(arguments));
  options.reference = std::move(reference);
  return options;
}

FlagList sampling_flags() {
  return {kTemperature, kTopP,       kTopK,      kMinP,     kSeed,
          kRepeat,      kRepeatLast, kFrequency, kPresence, kSampling};
}

void check_sampling_flags(const Arguments& arguments) {
  asks_for_stored(arguments);
  with_flags(arguments, {});
}

SamplingOptions sampling_options(const Arguments& arguments, const OpenedModel& model) {
  return reply_options(arguments, model, stored_model(arguments)).sampling;
}

ReplyOptions reply_options(const Arguments& arguments, const OpenedModel& model,
                           const LocalModel& stored) {
  const size_t most = arguments.count(kMaxTokens, 0);
  ReplyOptions options =
      with_parameters({base_sampling(model, asks_for_stored(arguments)), most}, stored);
  if (arguments.has(kMaxTokens)) options.max_tokens = most;
  options.sampling = with_flags(arguments, options.sampling);
  model.log().detail("sampling: " + describe_sampling(options.sampling));
  return options;
}

}  // namespace tensai::cli
