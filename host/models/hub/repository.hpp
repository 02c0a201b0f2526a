#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/models/hub/downloader.hpp"

namespace tensai {

// One repository on the hub, held at the commit that `main` is at when it is first asked.
class Repository : public Downloader {
 public:
  Repository(std::string name, const HubOptions& options) : Downloader(std::move(name), options) {}

  const std::string& revision() const { return revision_; }

  // Holds it at this commit instead, if the hub has it.
  void prefer_commit(const std::string& commit);

  // Empty if the repository has no such file.
  std::optional<RemoteFile> find(const std::string& file);
  // The names of its GGUF files, sorted.
  std::vector<std::string> list_ggufs();

 private:
  std::string path_of(const std::string& file) const override;
  RemoteFile refreshed(const RemoteFile& file) override;
  std::string version_in(const Response& response) const override;
  std::string explain_refusal(const Response& response) const override;
  std::optional<RemoteFile> find_once(const std::string& file);

  std::string revision_ = "main";
};

}  // namespace tensai
