#include "host/core/graph/gguf_order.hpp"

#include "host/core/support/fail.hpp"

namespace tensai {

Order Order::of_note(const Node& note, size_t extent, std::string_view tensor) {
  const Order order{note.number("first", size_t{0}), note.number("outer", size_t{1}),
                    note.number("inner", size_t{1}), note.number("run", size_t{1})};
  const size_t period = order.outer * order.inner * order.run;
  if (period == 0 || order.first > extent || (extent - order.first) % period != 0) {
    fail("the {} rows or columns of {} cannot be reordered in sets of {}", extent, tensor, period);
  }
  return order;
}

size_t Order::source_index(size_t index) const {
  if (index < first) return index;
  const size_t runs = (index - first) / run;
  const size_t within = runs % (outer * inner);
  return first + (runs - within + within % outer * inner + within / outer) * run +
         (index - first) % run;
}

}  // namespace tensai
