#pragma once

#include <functional>

#include "host/text/jinja/value.hpp"

namespace tensai::jinja {

// A for statement's progress, which its body sees as `loop`.
class Loop : public Object {
 public:
  using Condition = std::function<bool(const Value&)>;

  // `condition` may be empty. As in Jinja it is asked as late as possible, since the body can
  // change its answer.
  Loop(Items candidates, Condition condition);

  // Moves to the next item, or to the first; false if there is none.
  bool advance();
  const Value& current() const { return chosen(begun_ - 1); }

  std::string_view type_name() const override { return "loop"; }
  Value attribute(std::string_view name) override;
  // Stops choosing items, for a loop that is kept after its statement.
  void finish();

 private:
  // How many items are chosen, after trying to have `wanted`.
  size_t choose(size_t wanted);
  const Value& chosen(size_t index) const;

  Items candidates_;
  Condition condition_;
  std::vector<size_t> accepted_;  // positions in candidates_, if there is a condition
  size_t examined_ = 0;
  size_t begun_ = 0;
};

}  // namespace tensai::jinja
