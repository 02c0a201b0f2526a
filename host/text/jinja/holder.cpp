#include "host/text/jinja/holder.hpp"

namespace tensai::jinja {

void Holder::dispose(Holder* holder) {
  thread_local Holder* waiting = nullptr;
  thread_local bool deleting = false;
  holder->next_to_delete_ = std::exchange(waiting, holder);
  if (deleting) return;
  deleting = true;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_delete_);
  deleting = false;
}

}  // namespace tensai::jinja
