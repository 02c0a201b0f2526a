#pragma once

#include "host/server/http/access.hpp"
#include "host/server/service/call.hpp"

namespace tensai {

// Checks each request's access, and hands it to its route.
class Routes final : public HttpHandler {
 public:
  // Loads the models that the options name.
  Routes(AccessOptions access, SiteOptions options, const Log& log)
      : access_(std::move(access)), site_(std::move(options), log) {}

  std::span<const ServedModel> named_models() const { return site_.library.named(); }

  std::optional<HttpResponse> screen(const HttpRequest& head, Headers& headers) override;
  void handle(const HttpRequest& request, std::shared_ptr<Responder> responder) override;

 private:
  HttpResponse health() const;

  AccessOptions access_;
  Site site_;
};

}  // namespace tensai
