#pragma once

#include <fmt/core.h>

#include "host/server/http/http.hpp"
#include "tensai/error.hpp"

namespace tensai {

struct Fault {
  unsigned status = 400;
  std::string code;
  std::string param;  // the field at fault
};

// A refusal with more to say than a plain Error, which is a 400.
class ApiError : public Error {
 public:
  ApiError(Fault fault, const std::string& message) : Error(message), fault_(std::move(fault)) {}

  const Fault& fault() const { return fault_; }

 private:
  Fault fault_;
};

// Clients know it by its words, which differ among the protocols.
class ContextOverflow : public ApiError {
 public:
  // `tokens` is nothing for a prompt that was too long to be worth counting.
  ContextOverflow(std::optional<size_t> tokens, size_t context, std::string param)
      : ApiError({400, "context_length_exceeded", std::move(param)},
                 fmt::format("this model's maximum context length is {} tokens, reply included, "
                             "and the prompt has {}: shorten it, or raise -ctx",
                             context, tokens ? std::to_string(*tokens) : "far more")),
        tokens(tokens),
        context(context) {}

  std::optional<size_t> tokens;
  size_t context;
};

template <class... Args>
[[noreturn]] void refuse(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  throw ApiError(std::move(fault), fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void refuse_for_full_queue() {
  refuse({429, "queue_full"}, "the queue is full: try again shortly, or raise -queue");
}

std::string message_of(const std::exception_ptr& error);

// For a request that finds the memory for requests taken by others.
HttpResponse out_of_request_memory();

// In OpenAI's shape.
HttpResponse error_response(const Fault& fault, std::string_view message);

}  // namespace tensai
