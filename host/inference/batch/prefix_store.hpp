// The state of prompts' starts on disk. No fault of the store is an error: it costs the time to
// compute them again.
//
// Each page of 64 tokens is a file, named by a hash of the model, the owner, the adapter and all
// tokens up to its end. So prompts share the files of their common start, a match ends only with a
// page, and nothing is written of the tokens after the last whole page. Windowed and recurrent
// state has one more file at each stop, which is a position from which a prompt can go on.
#pragma once

#include <future>
#include <list>
#include <optional>

#include "host/core/engine/engine.hpp"
#include "host/inference/batch/job.hpp"
#include "host/inference/batch/prefix_file.hpp"
#include "host/inference/batch/prefix_store_options.hpp"

namespace tensai {

// For the thread that uses the engine, which must outlive it.
class PrefixStore {
 public:
  // Null if the options name no folder, or some state is on a GPU or another rank.
  static std::shared_ptr<PrefixStore> open(Engine& engine, const PrefixStoreOptions& options);

  PrefixStore(Engine& engine, PrefixStoreOptions options, std::string stamp);
  PrefixStore(const PrefixStore&) = delete;
  PrefixStore& operator=(const PrefixStore&) = delete;
  ~PrefixStore() { finish_writing(); }

  struct Match {
    std::optional<Sequence> sequence;
    // How many of the text's tokens have pages. More than `sequence` holds, if that is no stop.
    size_t common = 0;
  };
  // The longest start of a text that the store has, of at most `most` tokens, if that is at least a
  // page more than the `known` ones. Throws OutOfPages.
  Match find(const SharedText& text, size_t known, size_t most);

  // Where a job's state is to be kept, ascending. Nothing after the last may be written.
  std::vector<size_t> stops_of(const Job& job, size_t common) const;
  // Starts to write those of a sequence's pages before `stop` that the store lacks, and its other
  // state if that is where it ends. They stay in use until then.
  std::shared_future<void> keep(const Sequence& sequence, const Sharing& sharing, size_t stop);

  // Gives up the pages of the writes that are done.
  void release_written();
  // Waits for all, and does the same. False if there were none.
  bool finish_writing();

 private:
  struct Write {
    std::vector<Page> pages;
    std::shared_future<void> done;
  };

  std::vector<std::string> page_names(std::span<const Token> tokens, const Sharing& sharing);
  std::filesystem::path path_of(std::string_view name, bool is_stop) const;
  std::vector<PrefixFile> files_of(const Sequence& sequence, std::span<const std::string> names,
                                   std::vector<Page>& used) const;
  size_t read_files(const Sequence& sequence, std::span<const std::string> names);

  Engine& engine_;
  PrefixStoreOptions options_;
  std::string stamp_;
  std::string model_key_;  // worked out for the first long prompt
  bool forgets_;           // whether the model has windowed or recurrent state
  std::list<Write> writes_;
};

// Whether waiting for it would take time.
bool is_pending(const std::shared_future<void>& write);

}  // namespace tensai
