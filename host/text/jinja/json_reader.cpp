#include "host/text/jinja/json_reader.hpp"

#include <nlohmann/json.hpp>

#include "host/core/support/fail.hpp"
#include "host/core/support/json_error.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

// Builds values from nlohmann's events. Its own ordered_json takes quadratic time in the keys.
class Builder {
 public:
  explicit Builder(Source source) : source_(source) {}

  const Value& result() const { return result_; }

  bool null() { return add(nullptr); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(int64_t integer) { return add(integer); }
  bool number_unsigned(uint64_t integer) {
    return std::in_range<int64_t>(integer) ? add(integer) : add_large(std::to_string(integer));
  }
  bool number_float(double number, const std::string& spelling) {
    return spelling.find_first_of(".eE") == std::string::npos ? add_large(spelling) : add(number);
  }
  bool string(const std::string& bytes) { return add(Text(bytes, source_)); }
  bool key(const std::string& bytes) { return string(bytes); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_array(size_t /*size*/) {
    if (open_.size() == kMaxJsonDepth) fail("JSON is nested over {} levels deep", kMaxJsonDepth);
    open_.emplace_back();
    return true;
  }
  bool end_array() { return add(close()); }

  bool start_object(size_t size) { return start_array(size); }
  bool end_object() { return add(Dict::of_alternating(close())); }

  [[noreturn]] static bool parse_error(size_t /*position*/, const std::string& /*token*/,
                                       const std::exception& error) {
    fail("malformed JSON: {}", json_problem(error));
  }

 private:
  bool add(Value value) {
    check_item_count(++count_);
    (open_.empty() ? result_ : open_.back().emplace_back()) = std::move(value);
    return true;
  }

  bool add_large(const std::string& digits) {
    return add(make_object<LargeInteger>(Text(digits, source_)));
  }

  std::vector<Value> close() {
    std::vector<Value> members = std::move(open_.back());
    open_.pop_back();
    return members;
  }

  Source source_;
  std::vector<std::vector<Value>> open_;  // an object's keys and values alternate
  size_t count_ = 0;
  Value result_;
};

// 1 if the text starts with the escape of a surrogate pair's first half, 2 for its second, else 0.
int surrogate_half(std::string_view text) {
  if (text.size() < 6 || !(text.starts_with("\\ud") || text.starts_with("\\uD"))) return 0;
  const size_t digit = std::string_view("89abABcdefCDEF").find(text[3]);
  return digit == std::string_view::npos ? 0 : digit < 6 ? 1 : 2;
}

// JavaScript cuts strings within an emoji, and writes the half that is left. Empty if there is
// none.
std::string with_halves_replaced(std::string_view json) {
  std::string mended;
  for (size_t at = 0; (at = json.find('\\', at)) != std::string_view::npos; at += 2) {
    const int half = surrogate_half(json.substr(at));
    if (half == 1 && surrogate_half(json.substr(at + 6)) == 2) {
      at += 6;
    } else if (half != 0) {
      if (mended.empty()) mended = json;
      mended.replace(at + 2, 4, "fffd");
    }
  }
  return mended;
}

}  // namespace

Value read_json(std::string_view json, Source source) {
  check_text_size(json.size());
  Sandbox::step(json.size());
  Builder builder(source);
  const std::string mended = with_halves_replaced(json);
  nlohmann::json::sax_parse(mended.empty() ? json : mended, &builder);
  return builder.result();
}

}  // namespace tensai::jinja
