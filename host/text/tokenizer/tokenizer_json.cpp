#include "host/text/tokenizer/tokenizer_json.hpp"

#include <nlohmann/json.hpp>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::tokenizer {
namespace {

using nlohmann::json;

// For the ids of even the smallest file.
constexpr size_t kSpareIds = size_t{1} << 16;
constexpr size_t kMaxMerges = 2 * kMaxTokens;

// Strings laid end to end in memory that is known to be large enough.
class Arena {
 public:
  explicit Arena(const Mapping& memory) : next_(reinterpret_cast<char*>(memory.data())) {}

  std::string_view keep(const std::string& text) {
    const std::string_view kept(next_, text.copy(next_, text.size()));
    next_ += text.size();
    return kept;
  }

 private:
  char* next_;
};

// Receives nlohmann's SAX events.
class Handler {
 public:
  Handler(JsonLists& lists, json& rest, size_t text_bytes)
      : lists_(lists),
        text_bytes_(text_bytes),
        root_(rest),
        vocabulary_text_(lists.vocabulary_text),
        merge_text_(lists.merge_text) {}

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool binary(json::binary_t& /*value*/) { return false; }
  bool number_integer(int64_t value) { return number(value); }
  bool number_float(double value, const std::string& /*text*/) { return number(value); }

  bool number_unsigned(uint64_t value) {
    if (list_ != List::ids) return number(value);
    if (value >= lists_.id_limit)
      fail("model.vocab has the id {}; the limit is {} for a file of this size", value,
           lists_.id_limit - 1);
    if (value >= lists_.spellings.size()) lists_.spellings.resize(value + 1);
    if (!lists_.spellings[value].empty()) fail("model.vocab gives the id {} twice", value);
    lists_.spellings[value] = first_;
    return true;
  }

  bool string(std::string& value) {
    if (list_ == List::merges && !in_pair_) {
      lists_.merges.push_back(Merge::parse(merge_text_.keep(value)));
    } else if (list_ == List::merges && ++pair_items_ == 2) {
      lists_.merges.push_back({first_, merge_text_.keep(value)});
    } else if (list_ == List::merges) {
      first_ = merge_text_.keep(value);
    } else if (list_ == List::scores && in_pair_ && ++pair_items_ == 1) {
      lists_.spellings.push_back(vocabulary_text_.keep(value));
    } else {
      put(std::move(value));
    }
    if (lists_.merges.size() > kMaxMerges || lists_.spellings.size() > kMaxTokens) {
      fail("there are more than {} tokens or {} merges", kMaxTokens, kMaxMerges);
    }
    return true;
  }

  bool key(std::string& name) {
    if (list_ == List::ids) {
      first_ = vocabulary_text_.keep(name);
    } else {
      key_ = name;
      if (open_.size() == 1) in_model_ = name == "model";
    }
    return true;
  }

  bool start_object(size_t /*size*/) {
    open(json::object());
    if (at_model_field("vocab")) list_ = List::ids;
    return true;
  }

  bool start_array(size_t /*size*/) {
    if ((list_ == List::merges || list_ == List::scores) && !in_pair_) {
      in_pair_ = true;
      pair_items_ = 0;
      return true;
    }
    open(json::array());
    if (at_model_field("vocab")) list_ = List::scores;
    if (at_model_field("merges")) list_ = List::merges;
    return true;
  }

  bool end_object() {
    list_ = List::none;
    open_.pop_back();
    return true;
  }

  bool end_array() {
    if (!in_pair_) return end_object();
    if (pair_items_ != 2) refuse_item();
    in_pair_ = false;
    return true;
  }

  bool parse_error(size_t offset, const std::string& /*token*/,
                   const json::exception& error) const {
    throw Error(json_fault(error, offset > text_bytes_));
  }

 private:
  enum class List { none, ids, scores, merges };

  [[noreturn]] void refuse_item() const {
    fail("model.{} has an item of the wrong form, after {} good ones", key_,
         list_ == List::merges ? lists_.merges.size() : lists_.spellings.size());
  }

  bool at_model_field(std::string_view name) const {
    return in_model_ && open_.size() == 3 && key_ == name;
  }

  template <class Number>
  bool number(Number value) {
    if (list_ != List::scores || !in_pair_ || ++pair_items_ != 2) return put(value);
    lists_.scores.push_back(static_cast<double>(value));
    return true;
  }

  json& place(json value) {
    if (list_ != List::none) refuse_item();
    if (++values_ > kMaxJsonValues) {
      fail("there are more than {} values beside the vocabulary", kMaxJsonValues);
    }
    if (open_.empty()) return root_ = std::move(value);
    json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value))
                             : parent[key_] = std::move(value);
  }

  bool put(json value) {
    place(std::move(value));
    return true;
  }

  void open(json container) {
    if (open_.size() == kMaxJsonDepth) fail("the JSON is nested more than {} deep", kMaxJsonDepth);
    open_.push_back(&place(std::move(container)));
  }

  JsonLists& lists_;
  size_t text_bytes_;
  size_t values_ = 0;
  json& root_;
  Arena vocabulary_text_;
  Arena merge_text_;
  std::vector<json*> open_;
  std::string key_;
  bool in_model_ = false;

  List list_ = List::none;
  bool in_pair_ = false;
  size_t pair_items_ = 0;
  std::string_view first_;  // of a pair, or of a spelling and its id
};

}  // namespace

JsonLists parse_tokenizer_json(std::string_view text, json& rest) {
  // In a file that is cut inside an id, the digits that remain would pass for another one.
  text = text.substr(0, text.find_last_not_of("0123456789") + 1);
  // A string is no longer than its JSON, and pages cost nothing until they are written.
  JsonLists lists{.vocabulary_text = Mapping::anonymous(text.size()),
                  .merge_text = Mapping::anonymous(text.size()),
                  .id_limit = std::min(kMaxTokens, text.size() + kSpareIds)};
  Handler handler(lists, rest, text.size());
  json::sax_parse(text, &handler);
  return lists;
}

}  // namespace tensai::tokenizer
