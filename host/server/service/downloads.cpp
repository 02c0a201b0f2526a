#include "host/server/service/downloads.hpp"

#include "host/core/support/fail.hpp"
#include "host/models/catalog/local_models.hpp"
#include "host/server/http/api_error.hpp"

namespace tensai {

void Downloads::start(std::string name, const std::function<void()>& on_accept,
                      std::function<void(const DownloadProgress&)> progress, Done done) {
  constexpr size_t kMostDownloads = 16;
  const std::scoped_lock lock(mutex_);
  downloads_.remove_if([](const Download& download) { return download.has_ended.load(); });
  if (downloads_.size() == kMostDownloads) {
    refuse({429, "queue_full"}, "{} downloads are under way: try again later", kMostDownloads);
  }
  on_accept();
  Download& download = downloads_.emplace_back();
  download.thread =
      std::jthread([&download, hub = hub_, name = std::move(name), progress = std::move(progress),
                    done = std::move(done)](const std::stop_token& stop) mutable {
        hub.progress = [&](const DownloadProgress& report) {
          if (stop.stop_requested()) fail("the server is stopping");
          progress(report);
        };
        std::exception_ptr error;
        try {
          pull_model(name, hub);
        } catch (const std::exception&) {
          error = std::current_exception();
        }
        done(error);
        download.has_ended = true;
      });
}

}  // namespace tensai
