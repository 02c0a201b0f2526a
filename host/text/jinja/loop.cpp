#include "host/text/jinja/loop.hpp"

#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {

Loop::Loop(Items candidates, Condition condition)
    : candidates_(std::move(candidates)), condition_(std::move(condition)) {
  Sandbox::allocate(sizeof(Loop) + (condition_ ? candidates_.size() * sizeof(size_t) : 0));
}

bool Loop::advance() {
  if (choose(begun_ + 1) == begun_) return false;
  ++begun_;
  return true;
}

void Loop::finish() { examined_ = candidates_.size(); }

size_t Loop::choose(size_t wanted) {
  if (!condition_) return candidates_.size();
  while (accepted_.size() < wanted && examined_ < candidates_.size()) {
    const size_t position = examined_++;
    if (condition_(candidates_[position])) accepted_.push_back(position);
  }
  return accepted_.size();
}

const Value& Loop::chosen(size_t index) const {
  return candidates_[condition_ ? accepted_[index] : index];
}

Value Loop::attribute(std::string_view name) {
  if (name == "index0") return begun_ - 1;
  if (name == "index") return begun_;
  if (name == "first") return begun_ == 1;
  if (name == "last") return choose(begun_ + 1) == begun_;
  if (name == "previtem") return begun_ > 1 ? chosen(begun_ - 2) : Value();
  if (name == "nextitem") return choose(begun_ + 1) > begun_ ? chosen(begun_) : Value();
  if (name == "length") return choose(candidates_.size());
  if (name == "revindex0") return choose(candidates_.size()) - begun_;
  if (name == "revindex") return choose(candidates_.size()) - begun_ + 1;
  return {};
}

}  // namespace tensai::jinja
