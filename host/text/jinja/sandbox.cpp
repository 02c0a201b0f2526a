#include "host/text/jinja/sandbox.hpp"

#include <cassert>

namespace tensai::jinja {
namespace {

thread_local Sandbox* current = nullptr;
thread_local size_t depth = 0;

[[noreturn]] void exceed(size_t limit, const char* unit) {
  throw LimitError(text("passed the limit of ", limit, " ", unit));
}

}  // namespace

Sandbox::Sandbox(Budget budget) : budget_(budget) {
  assert(current == nullptr);
  current = this;
}

Sandbox::~Sandbox() {
  for (const std::weak_ptr<Holder>& changed : changed_) {
    if (const std::shared_ptr<Holder> holder = changed.lock()) holder->clear();
  }
  current = nullptr;
}

bool Sandbox::active() { return current != nullptr; }

void Sandbox::step(size_t count) {
  if (!active()) return;
  current->steps_ += count;
  if (current->steps_ > current->budget_.steps) exceed(current->budget_.steps, "steps");
}

void Sandbox::allocate(size_t bytes) {
  if (!active()) return;
  // The object that owns the bytes, its reference counts and the allocator's headers.
  constexpr size_t kOverhead = 128;
  current->allocated_ += bytes + kOverhead;
  const size_t most = current->budget_.mebibytes;
  if (current->allocated_ > most * kMebibyte) exceed(most, "MiB of memory");
}

void Sandbox::clear_at_end(std::weak_ptr<Holder> holder) {
  allocate(sizeof holder);
  if (active()) current->changed_.push_back(std::move(holder));
}

void check_text_size(size_t bytes) {
  if (bytes > kMaxTextBytes) exceed(kMaxTextBytes / kMebibyte, "MiB of text");
}

void check_item_count(size_t count) {
  if (count > kMaxItems) exceed(kMaxItems, "items");
}

Nesting::Nesting() {
  Sandbox::step();
  if (depth == kMaxDepth) exceed(kMaxDepth, "levels of nesting");
  ++depth;
}

Nesting::~Nesting() { --depth; }

}  // namespace tensai::jinja
