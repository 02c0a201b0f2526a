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

// One repository on the hub, held at the commit that `main` is at when it is first asked.
class Repository {
 public:
  // `options` must outlive it.
  Repository(std::string name, const HubOptions& options);

  const std::string& name() const { return name_; }
  const std::string& revision() const { return revision_; }

  // Holds it at this commit instead, if the hub has it.
  void prefer_commit(const std::string& commit);

  // Empty if the repository has no such file.
  std::optional<RemoteFile> find(const std::string& file);
  // The file appears in `folder` only once it is whole and checked.
  void download(RemoteFile file, const std::filesystem::path& folder);

  // Begins that download, and stops it soon after the file's header. Gives the header, or nothing
  // if the file has none or its size is not known.
  std::string download_header(const RemoteFile& file, const std::filesystem::path& folder,
                              std::optional<size_t> (*header_size)(std::string_view));

 private:
  std::string path_of(const std::string& file) const;
  std::optional<RemoteFile> find_once(const std::string& file);
  // To the file's end, or until `has_enough` says so.
  void receive(const RemoteFile& file, PartialFile& partial,
               const std::function<bool()>& has_enough = {});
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
