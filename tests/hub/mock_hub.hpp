#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace tensai::test {

struct MockRequest {
  std::string method;
  std::string path;  // as sent, still escaped
  std::map<std::string, std::string> headers;

  // Empty if absent.
  std::string header(const std::string& name) const;
};

struct MockReply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  std::optional<size_t> cut_at;  // bytes of the body sent before the connection is closed
  bool stall = false;            // instead of closing, wait until the client gives up
};

// An HTTP server on loopback that takes one request at a time.
class MockServer {
 public:
  explicit MockServer(std::function<MockReply(const MockRequest&)> handler);
  ~MockServer();

  const std::string& url() const { return url_; }
  // The requests since the last call.
  std::vector<MockRequest> take_requests();

 private:
  void serve(int connection);

  std::function<MockReply(const MockRequest&)> handler_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<MockRequest> requests_;
  std::thread thread_;
};

// The repository org/repo as huggingface.co serves it: small files directly, weights by a redirect
// to a second origin whose ETags are its own.
class MockHub {
 public:
  using Files = std::map<std::string, std::string>;  // by escaped name

  // Makes a new commit the head of main.
  void commit(const Files& files);

  // Sees each reply of either server before it is sent.
  std::function<void(const MockRequest&, MockReply&)> fault;

 private:
  MockReply answer(const MockRequest& request, bool at_storage);
  MockReply reply_to(const MockRequest& request, bool at_storage);

  std::map<std::string, Files> commits_;
  std::string head_;

 public:
  MockServer storage{[this](const MockRequest& request) { return answer(request, true); }};
  MockServer site{[this](const MockRequest& request) { return answer(request, false); }};
};

}  // namespace tensai::test
