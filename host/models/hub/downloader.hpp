#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "host/models/hub/http.hpp"
#include "host/models/hub/hub.hpp"

namespace tensai {

class PartialFile;

struct RemoteFile {
  std::string name;
  std::string etag;  // without quotes; empty if the server gives none
  std::optional<uint64_t> size;
};

// Fetches one model's files, resuming, retrying and checking them. A subclass speaks the protocol
// of one kind of server.
class Downloader {
 public:
  Downloader(const Downloader&) = delete;
  Downloader& operator=(const Downloader&) = delete;
  virtual ~Downloader() = default;

  const std::string& name() const { return name_; }

  // The file appears in `folder` only once it is whole and checked.
  void download(RemoteFile file, const std::filesystem::path& folder);

  // Begins that download, and stops it soon after the file's header. Gives the header, or nothing
  // if the file has none or its size is not known.
  std::string download_header(const RemoteFile& file, const std::filesystem::path& folder,
                              std::optional<size_t> (*header_size)(std::string_view));

 protected:
  Downloader(std::string name, const HubOptions& options, const ClientManners& manners = {});

  HttpClient& client() { return client_; }
  const HubOptions& options() const { return options_; }
  [[noreturn]] void fail_with_status(const Response& response, const std::string& file) const;
  // `received` tells how far the work has come: an attempt that gains ground is not counted.
  void retry(
      const std::string& file, const std::function<void()>& attempt,
      const std::function<uint64_t()>& received = [] { return 0; }) const;

 private:
  virtual std::string path_of(const std::string& file) const = 0;
  // The file as the server has it now, after an attempt has failed.
  virtual RemoteFile refreshed(const RemoteFile& file) { return file; }
  // The ETag of the file that a response carries; empty if it does not say.
  virtual std::string version_in(const Response& /*response*/) const { return ""; }
  // What to tell the user of an HTTP 401 or 403.
  virtual std::string explain_refusal(const Response& response) const = 0;

  // To the file's end, or until `has_enough` says so.
  void receive(const RemoteFile& file, PartialFile& partial,
               const std::function<bool()>& has_enough = {});
  void download_once(const RemoteFile& file, PartialFile& partial);

  std::string name_;
  HubOptions options_;
  HttpClient client_;
};

}  // namespace tensai
