#include <nlohmann/json.hpp>

#include "host/text/constraint/spelling.hpp"
#include "host/text/tool_calls/convention.hpp"
#include "host/text/tool_calls/pattern.hpp"

namespace tensai {
namespace {

using Json = nlohmann::ordered_json;
using Shape = Convention::Shape;

class CallSpeller {
 public:
  explicit CallSpeller(const Convention& convention) : convention_(convention) {}

  MarkedText spell(std::span<const ChatCall> calls) {
    add_pattern(convention_.open, calls.front());
    for (const ChatCall& call : calls) {
      if (&call != calls.data()) add_pattern(convention_.between.value_or("\n"), call);
      add_pattern(convention_.head, call);
      add_arguments(call.arguments);
      add_pattern(convention_.tail, call);
    }
    add_pattern(convention_.close, calls.back());
    return std::move(result_);
  }

 private:
  void add_given(std::string_view text) {
    if (text.empty()) return;
    result_.plain.push_back({result_.text.size(), result_.text.size() + text.size()});
    result_.text += text;
  }

  void add_pattern(std::string_view pattern, const ChatCall& call) {
    for (const char byte : pattern) {
      if (byte == kNameHole || byte == kAnyWord) {
        add_given(json_escape(byte == kNameHole ? call.name : call.id));
      } else {
        result_.text += byte;
      }
    }
  }

  void add_arguments(const std::string& arguments) {
    if (convention_.shape != Shape::tagged && convention_.shape != Shape::literal) {
      add_given(arguments);
      return;
    }
    const Json members = Json::parse(arguments, nullptr, false);
    result_.text += convention_.brackets.substr(0, 1);
    for (std::string_view comma; const auto& member : members.items()) {
      result_.text.append(std::exchange(comma, convention_.comma)).append(convention_.key_open);
      add_given(member.key());
      result_.text += convention_.key_close;
      add_value(member.value());
      result_.text += convention_.value_close;
    }
    if (!convention_.brackets.empty()) result_.text += convention_.brackets.back();
  }

  void add_value(const Json& value) {
    const bool is_raw = value.is_string() && convention_.quote.size() != 1;
    if (is_raw) result_.text += convention_.quote;
    add_given(is_raw ? value.get<std::string>() : value.dump());
    if (is_raw) result_.text += convention_.quote;
  }

  const Convention& convention_;
  MarkedText result_;
};

}  // namespace

MarkedText spell_calls(const Convention& convention, std::span<const ChatCall> calls) {
  return CallSpeller(convention).spell(calls);
}

}  // namespace tensai
