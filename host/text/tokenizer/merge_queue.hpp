#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <vector>

namespace tensai::tokenizer {

// Hands out the possible merges of a word: the lowest rank first, and among equals the leftmost.
// A heap would make a long word cost n log n, so there each rank's merges wait in a list, mostly
// in order already, and the heap holds only those that arrive after their rank's turn has come.
class MergeQueue {
 public:
  struct Entry {
    uint32_t rank;
    uint32_t position;
  };

  explicit MergeQueue(size_t word_length) {
    if (word_length < kLongWord) {
      heap_.reserve(word_length);
      turn_ = std::numeric_limits<uint32_t>::max();
    }
  }

  void push(Entry entry) {
    if (entry.rank > turn_) {
      waiting_[entry.rank].push_back(entry.position);
    } else {
      heap_.push_back(key(entry));
      std::ranges::push_heap(heap_, std::greater());
    }
  }

  std::optional<Entry> pop() {
    if (heap_.empty() && next_ == list_.size() && !start_turn()) return std::nullopt;
    if (next_ < list_.size() && (heap_.empty() || key({turn_, list_[next_]}) < heap_.front())) {
      return Entry{turn_, list_[next_++]};
    }
    std::ranges::pop_heap(heap_, std::greater());
    const uint64_t first = heap_.back();
    heap_.pop_back();
    return Entry{static_cast<uint32_t>(first >> 32), static_cast<uint32_t>(first)};
  }

 private:
  static constexpr size_t kLongWord = 1024;

  static uint64_t key(Entry entry) { return uint64_t{entry.rank} << 32 | entry.position; }

  bool start_turn() {
    if (waiting_.empty()) return false;
    auto lowest = waiting_.extract(waiting_.begin());
    turn_ = lowest.key();
    list_ = std::move(lowest.mapped());
    next_ = 0;
    if (!std::ranges::is_sorted(list_)) std::ranges::sort(list_);
    return true;
  }

  std::vector<uint64_t> heap_;
  uint32_t turn_ = 0;  // the rank of `list_`
  std::vector<uint32_t> list_;
  size_t next_ = 0;
  std::map<uint32_t, std::vector<uint32_t>> waiting_;
};

}  // namespace tensai::tokenizer
