#include "tests/hub/mock_hub.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <sstream>
#include <utility>

#include "host/core/support/fail.hpp"

namespace tensai::test {
namespace {

template <size_t kSize, class Hash>
std::string hash_of(Hash hash, const std::string& bytes) {
  std::array<unsigned char, kSize> digest{};
  hash(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::optional<MockRequest> read_request(int connection) {
  std::string head;
  for (char byte = 0; !head.ends_with("\r\n\r\n"); head += byte) {
    if (read(connection, &byte, 1) != 1) return std::nullopt;
  }
  MockRequest request;
  std::istringstream lines(head);
  std::string name, value;
  lines >> request.method >> request.path >> value;
  while (getline(lines >> std::ws, name, ':') && getline(lines >> std::ws, value, '\r')) {
    request.headers[name] = value;
  }
  return request;
}

MockReply with_bytes(const MockRequest& request, MockReply reply, const std::string& bytes) {
  const std::string range = request.header("Range");
  const size_t offset = range.empty() ? 0 : std::stoul(range.substr(sizeof "bytes=" - 1));
  if (offset > 0 && offset >= bytes.size()) return {.status = 416};
  reply.body = bytes.substr(offset);
  if (!range.empty()) {
    reply.status = 206;
    reply.headers["Content-Range"] =
        fmt::format("bytes {}-{}/{}", offset, bytes.size() - 1, bytes.size());
  }
  return reply;
}

}  // namespace

std::string MockRequest::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

MockServer::MockServer(std::function<MockReply(const MockRequest&)> handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_, generic, size) != 0 || listen(listener_, 8) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    fail("cannot listen on loopback");
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0;) {
      serve(connection);
      close(connection);
    }
  });
}

MockServer::~MockServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::vector<MockRequest> MockServer::take_requests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::serve(int connection) {
  const auto request = read_request(connection);
  if (!request) return;
  {
    const std::lock_guard lock(mutex_);
    requests_.push_back(*request);
  }
  MockReply reply = handler_(*request);
  reply.headers.emplace("Content-Length", std::to_string(reply.body.size()));
  std::string bytes = fmt::format("HTTP/1.1 {} Mock\r\nConnection: close\r\n", reply.status);
  for (const auto& [name, value] : reply.headers) bytes += fmt::format("{}: {}\r\n", name, value);
  bytes += "\r\n";
  if (request->method != "HEAD") bytes += reply.body.substr(0, reply.cut_at.value_or(SIZE_MAX));
  send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (reply.stall) read_request(connection);
}

void MockHub::commit(const Files& files) {
  head_ = fmt::format("{:040x}", commits_.size() + 1);
  commits_[head_] = files;
}

MockReply MockHub::answer(const MockRequest& request, bool at_storage) {
  MockReply reply = reply_to(request, at_storage);
  if (fault) fault(request, reply);
  return reply;
}

MockReply MockHub::reply_to(const MockRequest& request, bool at_storage) {
  const std::string prefix = at_storage ? "/storage/" : "/org/repo/resolve/";
  if (!request.path.starts_with(prefix)) {
    return {.status = 401, .headers = {{"X-Error-Code", "RepoNotFound"}}};
  }
  std::string commit, name;
  std::istringstream rest(request.path.substr(prefix.size()));
  getline(getline(rest, commit, '/'), name, '?');
  if (commit == "main") commit = head_;
  if (!commits_.at(commit).contains(name)) return {.status = 404, .body = "Entry not found"};
  const std::string& bytes = commits_.at(commit).at(name);

  if (at_storage) return with_bytes(request, {.headers = {{"ETag", "\"stored\""}}}, bytes);
  MockReply reply{.headers = {{"X-Repo-Commit", commit}}};
  if (!name.ends_with(".safetensors") && !name.ends_with(".gguf")) {
    const std::string object = fmt::format("blob {}{}{}", bytes.size(), '\0', bytes);
    reply.headers["ETag"] = fmt::format("W/\"{}\"", hash_of<SHA_DIGEST_LENGTH>(SHA1, object));
    return with_bytes(request, reply, bytes);
  }
  reply.status = 302;
  reply.body = "Found. Redirecting";
  reply.headers["Location"] = fmt::format("{}/storage/{}/{}?signed", storage.url(), commit, name);
  reply.headers["X-Linked-Etag"] = '"' + hash_of<SHA256_DIGEST_LENGTH>(SHA256, bytes) + '"';
  reply.headers["X-Linked-Size"] = std::to_string(bytes.size());
  return reply;
}

}  // namespace tensai::test
