#pragma once

#include <memory>
#include <utility>

namespace tensai::jinja {

// Anything on the heap that can hold values. A template can nest these without end, so they are
// destroyed one after another instead of by recursion.
class Holder {
 public:
  Holder() = default;
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  virtual ~Holder() = default;

  // Lets go of the values held, which breaks any cycle through this holder.
  virtual void clear() {}

  template <class Derived, class... Parts>
  static std::shared_ptr<Derived> make(Parts&&... parts) {
    return {new Derived(std::forward<Parts>(parts)...), dispose};
  }

 private:
  static void dispose(Holder* holder);

  Holder* next_to_delete_ = nullptr;
};

}  // namespace tensai::jinja
