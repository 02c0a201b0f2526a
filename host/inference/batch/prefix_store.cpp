#include "host/inference/batch/prefix_store.hpp"

#include <fmt/format.h>

#include <ranges>

#include "host/core/platform/atomic_file.hpp"
#include "host/core/platform/cache_folder.hpp"
#include "host/models/hub/digest.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr size_t kStoredPage = TENSAI_PAGE_TOKENS;
// State that forgets is also kept this far before a preamble's end, where a date often stands.
constexpr size_t kChangingTail = 256;

size_t whole_pages(size_t tokens) { return tokens - tokens % kStoredPage; }

// Pictures are not in the names, so nothing from the first one on is stored.
size_t before_pictures(size_t tokens, const Sharing& sharing) {
  return sharing.media.empty() ? tokens : std::min(tokens, sharing.media.front().first);
}

// Clients choose what is hashed, so finding a collision must be out of reach.
std::string sha256_of(std::string_view bytes) {
  Digest digest("SHA256");
  digest.add(bytes);
  return digest.finish();
}

// The graph stands for the settings, the precision and whatever else the family was told.
std::string describe_computation(const Plan& plan) {
  std::string all;
  const auto out = std::back_inserter(all);
  for (const auto& [node, device] :
       std::views::zip(plan.graph.nodes, plan.placement.node_devices)) {
    fmt::format_to(out, "\n{} {} {} {}", node.op, device, node.result.id, node.result.encoding);
    for (const Argument& argument : node.arguments) {
      fmt::format_to(out, " {}=", argument.name);
      if (const auto* value = argument.get<Operand>()) {
        fmt::format_to(out, "{}{}", value->id, shape_text(value->shape));
      } else if (const auto* numbers = argument.get<Numbers>()) {
        fmt::format_to(out, "{}", fmt::join(*numbers, ","));
      } else {
        all += node.word(argument.name, "");
      }
    }
  }
  for (const auto& [id, weight] : plan.graph.weights) all += describe_recipe(weight);
  for (const GraphAdapter& adapter : plan.graph.adapters) all += adapter.digest;
  for (const DeviceHandle& device : plan.placement.devices) {
    const char* revision = device.table->revision;
    fmt::format_to(out, "\n{} {}", device.label(), revision != nullptr ? revision : "");
  }
  return all;
}

void tell_of(const PrefixStoreOptions& options, std::string_view what) {
  if (options.detail) options.detail(text("prefix store: ", what));
}

bool is_there(const fs::path& file) {
  std::error_code unreadable;
  return fs::exists(file, unreadable);
}

// Backwards, since a page is of no use without those before it, and so should leave before them.
void mark_all_as_used(std::span<const PrefixFile> files) {
  for (const PrefixFile& file : files | std::views::reverse) mark_as_used(file.path);
}

void make_room_for(size_t bytes, const PrefixStoreOptions& options) {
  std::vector<fs::path> entries;
  for (const fs::path& file : fs::directory_iterator(options.folder)) {
    if (file.extension() == PrefixFile::kExtension ||
        file.extension() == AtomicFile::kPartialExtension) {
      entries.push_back(file);
    }
  }
  make_room_among(entries, options.folder, bytes, options.most_bytes);
}

// There is no lock. A file appears whole, and two processes would write the same bytes under a
// name.
void write_missing(std::span<const PrefixFile> files, const PrefixStoreOptions& options) {
  try {
    std::vector<const PrefixFile*> missing;
    size_t all_bytes = 0;
    size_t new_bytes = 0;
    for (const PrefixFile& file : files) {
      all_bytes += file.size();
      if (all_bytes > options.most_bytes) break;
      if (is_there(file.path)) continue;
      missing.push_back(&file);
      new_bytes += file.size();
    }
    mark_all_as_used(files);
    if (missing.empty()) return;
    create_private_folder(options.folder);
    make_room_for(new_bytes, options);
    for (const PrefixFile* file : missing) file->write();
    mark_all_as_used(files);
    make_room_for(0, options);  // another process may have counted on the same room
    tell_of(options, fmt::format("wrote {} files, {} KiB", missing.size(), new_bytes >> 10));
  } catch (const std::exception& error) {
    tell_of(options, text("cannot write to ", options.folder.string(), ": ", error.what()));
  }
}

}  // namespace

bool is_pending(const std::shared_future<void>& write) {
  return write.valid() && write.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
}

std::shared_ptr<PrefixStore> PrefixStore::open(Engine& engine, const PrefixStoreOptions& options) {
  if (options.folder.empty()) return nullptr;
  if (!engine.states().are_reachable()) {
    tell_of(options, "not used, since some of the model's state is not in this process's memory");
    return nullptr;
  }
  // Now, before an upgrade can replace the files of what is running.
  const auto stamp = stamp_of_sources(engine.plan().graph, engine.plan().placement);
  return stamp ? std::make_shared<PrefixStore>(engine, options, *stamp) : nullptr;
}

PrefixStore::PrefixStore(Engine& engine, PrefixStoreOptions options, std::string stamp)
    : engine_(engine),
      options_(std::move(options)),
      stamp_(std::move(stamp)),
      forgets_(std::ranges::any_of(engine.states().tables(), &PageTableKind::forgets)) {}

std::vector<std::string> PrefixStore::page_names(std::span<const Token> tokens,
                                                 const Sharing& sharing) {
  if (model_key_.empty()) model_key_ = sha256_of(stamp_ + describe_computation(engine_.plan()));
  const size_t adapters = engine_.plan().graph.adapters.size();
  const size_t adapter = adapters <= 1 ? std::min(sharing.adapter, adapters) : sharing.adapter;
  std::string name = sha256_of(fmt::format("{} {} {}", model_key_, adapter, sharing.owner));
  std::vector<std::string> names;
  for (; tokens.size() >= kStoredPage; tokens = tokens.subspan(kStoredPage)) {
    name.append(reinterpret_cast<const char*>(tokens.data()), kStoredPage * sizeof(Token));
    names.push_back(name = sha256_of(name));
  }
  return names;
}

fs::path PrefixStore::path_of(std::string_view name, bool is_stop) const {
  return options_.folder / text(name, is_stop ? "-stop" : "", PrefixFile::kExtension);
}

// One for each named page, and then the stop's, if the sequence ends with the last of them.
std::vector<PrefixFile> PrefixStore::files_of(const Sequence& sequence,
                                              std::span<const std::string> names,
                                              std::vector<Page>& used) const {
  std::vector<PrefixFile> files;
  for (const std::string& name : names) files.push_back({path_of(name, false)});
  const bool has_stop = forgets_ && sequence.size() == names.size() * kStoredPage;
  if (has_stop) files.push_back({path_of(names.back(), true)});
  for (const auto& [index, table] : sequence.tables() | std::views::enumerate) {
    const bool forgets = table.kind().forgets();
    if (forgets && !has_stop) continue;
    for (const auto& [number, page] :
         table.pages() | std::views::take(names.size()) | std::views::enumerate) {
      if (!page) continue;
      (forgets ? files.back() : files[number])
          .pieces.append_range(engine_.states().bytes_of(index, *page));
      used.push_back(page);
    }
  }
  return files;
}

// Returns the number of the first page that is at fault, or their count.
size_t PrefixStore::read_files(const Sequence& sequence, std::span<const std::string> names) {
  std::vector<Page> used;
  const std::vector<PrefixFile> files = files_of(sequence, names, used);
  const auto count = static_cast<uint32_t>(files.size());
  std::vector<uint8_t> is_whole(count);
  engine_.pool().run({&count, 1},
                     [&](size_t, size_t file, size_t) { is_whole[file] = files[file].read(); });
  mark_all_as_used(files);
  const size_t bad = std::ranges::find(is_whole, 0) - is_whole.begin();
  if (bad == files.size()) return names.size();
  tell_of(options_, "dropped the damaged " + files[bad].path.string());
  return std::min(bad, names.size() - 1);
}

PrefixStore::Match PrefixStore::find(const SharedText& text, size_t known, size_t most) {
  const size_t least = divide_up(std::max(known + kStoredPage, kLeastStoredTokens), kStoredPage);
  most = before_pictures(std::min(most, engine_.plan().context), text.sharing);
  if (most < least * kStoredPage) return {};
  const std::vector<std::string> names = page_names(text.tokens.first(most), text.sharing);
  size_t count = 0;
  while (count < names.size() && is_there(path_of(names[count], false))) ++count;
  Match match{.common = count * kStoredPage};
  while (count >= least) {
    if (forgets_ && !is_there(path_of(names[count - 1], true))) {
      --count;
      continue;
    }
    Sequence sequence =
        engine_.start_unfilled(text.tokens.first(count * kStoredPage), text.sharing.adapter);
    const size_t whole = read_files(sequence, std::span(names).first(count));
    if (whole == count) {
      tell_of(options_, fmt::format("restored {} tokens", sequence.size()));
      match.sequence = std::move(sequence);
      break;
    }
    count = whole;
  }
  return match;
}

std::vector<size_t> PrefixStore::stops_of(const Job& job, size_t common) const {
  if (job.prompt.empty()) return {};
  // A prompt's last token is always computed, so state after it would not serve the same prompt.
  const size_t end = before_pictures(job.prompt.size() - 1, job.sharing);
  const size_t preamble = whole_pages(std::min(job.sharing.preamble, end));
  size_t last = preamble;
  if (options_.keeps_conversations) {
    const size_t lasting = std::ranges::fold_left(job.boundaries, size_t{0}, std::ranges::max);
    last = std::max(last, whole_pages(forgets_ && lasting != 0 ? std::min(lasting, end) : end));
  }
  std::vector<size_t> stops{last};
  // Where this prompt parts from a stored one, the next is likely to part from it.
  if (forgets_) {
    stops.append_range(
        std::array{preamble, preamble - std::min(preamble, kChangingTail), std::min(common, last)});
  }
  std::erase_if(stops, [](size_t stop) { return stop < kLeastStoredTokens; });
  std::ranges::sort(stops);
  return stops;
}

std::shared_future<void> PrefixStore::keep(const Sequence& sequence, const Sharing& sharing,
                                           size_t stop) {
  const size_t length = whole_pages(std::min(sequence.size(), stop));
  if (length < kLeastStoredTokens) return {};
  const std::vector<std::string> names = page_names(sequence.tokens().first(length), sharing);
  Sequence latest = sequence.fork();
  latest.forget_history();
  Write write;
  std::vector<PrefixFile> files = files_of(latest, names, write.pages);
  if (length != stop) files.resize(names.size());
  // A prompt that is served from memory counts as a use too.
  if (forgets_) mark_as_used(path_of(names.back(), true));
  auto earlier = writes_.empty() ? std::shared_future<void>() : writes_.back().done;
  // Where no thread can be had, it runs when it is waited for.
  write.done = std::async([this, files = std::move(files), earlier = std::move(earlier)] mutable {
    if (earlier.valid()) std::exchange(earlier, {}).wait();
    write_missing(files, options_);
  });
  return writes_.emplace_back(std::move(write)).done;
}

void PrefixStore::release_written() {
  for (; !writes_.empty() && !is_pending(writes_.front().done); writes_.pop_front())
    writes_.front().done.wait();
}

bool PrefixStore::finish_writing() {
  if (writes_.empty()) return false;
  writes_.back().done.wait();
  writes_.clear();
  return true;
}

}  // namespace tensai
