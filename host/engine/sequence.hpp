#pragma once

#include <span>
#include <vector>

#include "host/engine/pages.hpp"
#include "host/support/token.hpp"

namespace tensai {

// The tokens that an engine has read, and the pages that hold their state. It must not outlive its
// engine, and belongs to the thread that uses that engine.
class Sequence {
 public:
  Sequence(Sequence&&) = default;
  Sequence& operator=(Sequence&&) = default;
  ~Sequence() = default;

  size_t size() const { return tokens_.size(); }
  std::span<const Token> tokens() const { return tokens_; }

  // Shares the pages. Whichever writes to a shared page first gets a copy of it.
  Sequence fork() const { return *this; }

  // Keeps what a window would free, so that `rewind` can return here. Only the latest few are kept.
  void checkpoint();

  // Forgets the tokens from `position` on, or from an earlier one if a window has freed what that
  // position needs. Returns the new size. Any position within the last step is reached exactly.
  size_t rewind(size_t position);

 private:
  friend class Engine;

  struct Table {
    PageTableKind kind;
    std::vector<Page> pages;

    // The first page that a token at this position reads.
    size_t first_needed(size_t position) const;
    bool reaches(size_t position) const;
  };

  struct Checkpoint {
    size_t position;
    std::vector<Table> tables;
  };

  explicit Sequence(std::span<const PageTableKind> kinds);
  Sequence(const Sequence&) = default;

  // Makes room for more tokens, without changing what the sequence holds.
  void reserve(size_t count, PagePool& pool, const States& states);
  void commit(std::span<const Token> tokens);
  void drop_unused_pages();

  std::vector<Token> tokens_;
  std::vector<Table> tables_;
  std::vector<std::shared_ptr<const Checkpoint>> checkpoints_;
};

}  // namespace tensai
