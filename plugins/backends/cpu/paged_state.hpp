#pragma once

#include <sys/mman.h>

#include <cstring>

#include "tensai/backend.hpp"

namespace tensai::cpu {

// Pages that cost nothing until they are touched.
class PagedState : public State {
 public:
  PagedState(size_t page_bytes, size_t capacity)
      : page_bytes_(page_bytes),
        size_(page_bytes * capacity),
        address_(mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (address_ == MAP_FAILED) {
      throw Error(
          text("cannot reserve ", size_ >> 20, " MiB for a layer's state: lower -kv-memory"));
    }
    // A short dialogue should not cost a huge page in every layer.
    constexpr size_t kSmallStart = size_t{256} << 10;
    if (size_ > kSmallStart)
      madvise(static_cast<std::byte*>(address_) + kSmallStart, size_ - kSmallStart, MADV_HUGEPAGE);
  }
  PagedState(const PagedState&) = delete;
  PagedState& operator=(const PagedState&) = delete;
  ~PagedState() override { munmap(address_, size_); }

  // Null for TENSAI_NO_PAGE.
  void* page(uint32_t number) const {
    return number == TENSAI_NO_PAGE ? nullptr
                                    : static_cast<std::byte*>(address_) + number * page_bytes_;
  }

  void copy_page(uint32_t from, uint32_t to) override {
    auto* pages = static_cast<std::byte*>(address_);
    std::memcpy(pages + to * page_bytes_, pages + from * page_bytes_, page_bytes_);
  }

 private:
  size_t page_bytes_;
  size_t size_;
  void* address_;
};

}  // namespace tensai::cpu
