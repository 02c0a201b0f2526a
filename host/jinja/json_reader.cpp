#include "host/jinja/json_reader.hpp"

#include <nlohmann/json.hpp>

#include "host/jinja/sandbox.hpp"
#include "host/support/fail.hpp"
#include "host/support/json_error.hpp"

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

}  // namespace

Value read_json(std::string_view json, Source source) {
  check_text_size(json.size());
  Sandbox::step(json.size());
  Builder builder(source);
  nlohmann::json::sax_parse(json, &builder);
  return builder.result();
}

}  // namespace tensai::jinja
