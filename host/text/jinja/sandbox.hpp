#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "host/text/jinja/budget.hpp"
#include "host/text/jinja/holder.hpp"
#include "tensai/error.hpp"

namespace tensai::jinja {

inline constexpr size_t kMebibyte = size_t{1} << 20;

inline constexpr size_t kMaxSourceBytes = kMebibyte;
inline constexpr size_t kMaxTextBytes = 64 * kMebibyte;
inline constexpr size_t kMaxItems = 1'000'000;
inline constexpr size_t kMaxDepth = 1000;

// A limit was passed. Unlike with other errors, trying again in another way is not worth the time.
class LimitError : public Error {
 public:
  using Error::Error;
};

// Accounts for what the current thread does during one rendering. Outside any Sandbox, steps and
// memory are free.
class Sandbox {
 public:
  explicit Sandbox(Budget budget);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  static bool active();
  static void step(size_t count = 1);
  // Counts a quick pass over text, such as a search or a comparison.
  static void scan(size_t bytes) { step(1 + bytes / 16); }
  static void allocate(size_t bytes);
  // For holders that change after they are made, since only those can come to hold themselves.
  static void clear_at_end(std::weak_ptr<Holder> holder);

 private:
  Budget budget_;
  size_t steps_ = 0;
  size_t allocated_ = 0;
  std::vector<std::weak_ptr<Holder>> changed_;
};

void check_text_size(size_t bytes);
void check_item_count(size_t count);

// One level of recursion, and one step.
class Nesting {
 public:
  Nesting();
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting();
};

}  // namespace tensai::jinja
