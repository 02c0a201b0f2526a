#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "host/hub/http.hpp"
#include "host/hub/hub.hpp"

namespace tensai {

class PartialFile;

struct RemoteFile {
  std::string name;
  std::string etag;  // without quotes; empty if the server gives none
  std::optional<uint64_t> size;
};

// One repository on the hub, held at the commit that `main` is at when it is first asked.
class Repository {
 public:
  // `options` must outlive it.
  Repository(std::string name, const HubOptions& options);

  const std::string& name() const { return name_; }
  const std::string& revision() const { return revision_; }

  // Empty if the repository has no such file.
  std::optional<RemoteFile> find(const std::string& file);
  // The file appears in `folder` only once it is whole and checked.
  void download(RemoteFile file, const std::filesystem::path& folder);

 private:
  std::string path_of(const std::string& file) const;
  std::optional<RemoteFile> find_once(const std::string& file);
  void receive(const RemoteFile& file, PartialFile& partial);
  void download_once(const RemoteFile& file, PartialFile& partial);
  [[noreturn]] void fail_with_status(const Response& response, const std::string& file) const;
  // `received` tells how far the work has come: an attempt that gains ground is not counted.
  void retry(const std::string& file, const std::function<void()>& attempt,
             const std::function<uint64_t()>& received) const;

  std::string name_;
  std::string revision_ = "main";
  const HubOptions& options_;
  HttpClient client_;
};

}  // namespace tensai
