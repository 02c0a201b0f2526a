#pragma once

#include <span>
#include <vector>

#include "host/core/engine/page_table.hpp"
#include "host/core/support/token.hpp"

namespace tensai {

// Which of a model's adapters apply to a sequence: none, the nth from 1, or all added together.
inline constexpr size_t kNoAdapter = 0;
inline constexpr size_t kAllAdapters = SIZE_MAX;

// The tokens that an engine has read, and the pages that hold their state. It must not outlive its
// engine, and belongs to the thread that uses that engine.
class Sequence {
 public:
  Sequence(Sequence&&) = default;
  Sequence& operator=(Sequence&&) = default;
  ~Sequence() = default;

  size_t size() const { return tokens_.size(); }
  std::span<const Token> tokens() const { return tokens_; }
  size_t adapter() const { return adapter_; }
  std::span<const PageTable> tables() const { return tables_; }

  // Shares the pages. Whichever writes to a shared page first gets a copy of it.
  Sequence fork() const { return *this; }

  // Keeps windowed and recurrent state as it is now, so that `rewind` can return here. Only the
  // latest few are kept.
  void snapshot();

  // Forgets the tokens from `position` on, or from an earlier one if that position's state is gone.
  // Returns the new size. The last step's start and its undoable tokens are always reached.
  size_t rewind(size_t position);
  // Frees the state that was kept only for undoing the last step.
  void forget_history();

 private:
  friend class Engine;

  struct Snapshot {
    size_t position;
    std::vector<PageTable> tables;
  };

  Sequence(std::span<const PageTableKind> kinds, size_t adapter);
  Sequence(const Sequence&) = default;

  size_t adapter_;
  std::vector<Token> tokens_;
  std::vector<PageTable> tables_;
  std::vector<std::shared_ptr<const Snapshot>> snapshots_;
};

}  // namespace tensai
