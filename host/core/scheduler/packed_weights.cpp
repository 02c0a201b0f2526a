#include "host/core/scheduler/packed_weights.hpp"

#include <fmt/format.h>

#include "tensai/status.hpp"

namespace tensai {
namespace {

// Rows of one matrix, for one thread to convert.
struct Piece {
  const PlacedWeight* placed;
  const Weight* weight;
  size_t first_row;
  size_t row_count;
  std::byte* out;
};

// An unpacked weight is a layout whose groups are single rows.
size_t group_rows(const Piece& piece) { return std::max(piece.placed->layout.group_rows, 1U); }
size_t group_bytes(const Piece& piece) {
  const tensai_layout& layout = piece.placed->layout;
  return layout.group_rows == 0 ? piece.weight->row_bytes() : layout.group_bytes;
}

void cut_into_pieces(Piece piece, std::vector<Piece>& pieces) {
  // Whole huge pages, mostly, so that two threads seldom wait for the same one to be cleared.
  constexpr size_t kPieceBytes = size_t{4} << 20;
  const size_t height = piece.weight->height();
  const size_t step = divide_up(kPieceBytes, group_bytes(piece)) * group_rows(piece);
  for (; piece.first_row < piece.weight->row_count(); piece.first_row += piece.row_count) {
    piece.row_count = std::min(step, height - piece.first_row % height);
    pieces.push_back(piece);
    piece.out += divide_up(piece.row_count, group_rows(piece)) * group_bytes(piece);
  }
}

void convert(const Piece& piece, const tensai_device& device) {
  const Weight& weight = *piece.weight;
  const Operand operand{piece.placed->id, Kind::weight, weight.shape,
                        std::string(weight.encoding->name)};
  const tensai_value value = operand.abi();
  std::vector<std::byte> scratch;
  std::byte* out = piece.out;
  for (size_t done = 0; done < piece.row_count; done += group_rows(piece)) {
    const auto count = static_cast<uint32_t>(std::min(group_rows(piece), piece.row_count - done));
    const auto rows = weight.rows(piece.first_row + done, count, scratch);
    if (piece.placed->layout.group_rows == 0) {
      std::ranges::copy(rows, out);
    } else {
      check(device.pack(device.self, &value, rows.data(), count, out));
    }
    out += group_bytes(piece);
  }
  weight.release(piece.first_row, piece.row_count);
}

using PlacedWeights = std::vector<PlacedWeight>;

size_t room_for(const PlacedWeights& weights) {
  size_t bytes = 0;
  for (const PlacedWeight& placed : weights) bytes += placed.bytes + TENSAI_ALIGNMENT;
  return bytes;
}

void pack(const Graph& graph, const Placement& placement, const PlacedWeights& weights,
          ThreadPool& pool, std::byte* next) {
  std::vector<Piece> pieces;
  for (const PlacedWeight& placed : weights) {
    if (placed.bytes != 0)
      cut_into_pieces({&placed, &graph.weights.at(placed.id), 0, 0, next}, pieces);
    next += round_up(placed.bytes, TENSAI_ALIGNMENT);
  }
  const auto count = static_cast<uint32_t>(pieces.size());
  pool.run({&count, 1}, [&](size_t, size_t index, size_t) {
    convert(pieces[index], *placement.devices[pieces[index].placed->device].table);
  });
}

// Nothing if the cache would gain little: packing floats is hardly more than a copy.
std::optional<PackCacheEntry> cache_entry(const Graph& graph, const Placement& placement,
                                          const PlacedWeights& weights) {
  const PackCacheOptions& options = placement.cache;
  if (options.folder.empty() || graph.checkpoint == nullptr) return std::nullopt;
  PackKey key{graph.checkpoint->path(), placement.backends()};
  size_t quantized_bytes = 0;
  for (const PlacedWeight& placed : weights) {
    const Weight& weight = graph.weights.at(placed.id);
    if (weight.encoding->quantized()) quantized_bytes += placed.bytes;
    key.variant += weight.encoding->name;
    key.contents += fmt::format("{} {} {} {};", describe_recipe(weight), placed.device,
                                placed.layout.name, placed.bytes);
  }
  if (quantized_bytes < options.least_bytes) return std::nullopt;
  // Ranks on one machine each have an entry.
  if (!weights.empty()) key.variant += std::to_string(weights.front().id);
  const std::optional<std::string> stamp = stamp_of_sources(graph, placement);
  if (!stamp) return std::nullopt;
  key.contents += *stamp;
  return PackCacheEntry(options, key);
}

// /tmp is often in RAM.
std::filesystem::path spill_folder(const PackCacheOptions& cache) {
  std::error_code unusable;
  std::filesystem::create_directories(cache.folder, unusable);
  return unusable ? "/var/tmp" : cache.folder;
}

std::jthread write_meanwhile(const PackCacheEntry& entry, std::span<const std::byte> bytes) {
  try {
    return std::jthread([=] { entry.write(bytes); });
  } catch (const std::system_error&) {
    entry.write(bytes);  // the process may have no more threads
    return {};
  }
}

}  // namespace

std::optional<std::string> stamp_of_sources(const Graph& graph, const Placement& placement) {
  if (graph.checkpoint == nullptr) return std::nullopt;
  std::string stamp;
  for (const Mapping& file : graph.checkpoint->files()) stamp += file.stamp();
  // Another build of this program or of a backend may round or pack differently.
  try {
    stamp += Mapping::of_file("/proc/self/exe").stamp();
    for (const DeviceHandle& device : placement.devices) {
      if (!device.is_remote) stamp += Mapping::of_file(device.library).stamp();
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return stamp;
}

std::string describe_recipe(const Weight& weight) {
  const auto part = [](const Selection& kept) {
    return fmt::format("{}+{}/{}", kept.first, kept.run, kept.period);
  };
  return fmt::format("{} {} {} {} {} {} {}{}", weight.name, fmt::join(weight.shape, "x"),
                     weight.encoding->name, weight.transposed, part(weight.kept_rows),
                     part(weight.kept_columns), weight.function != nullptr ? weight.function(2) : 2,
                     weight.spread ? " spread" : "");
}

PackedWeights::PackedWeights(const Graph& graph, const Placement& placement, ThreadPool& pool) {
  PlacedWeights from_files;
  PlacedWeights computed;
  for (const PlacedWeight& placed : placement.weights)
    (graph.weights.at(placed.id).computed ? computed : from_files).push_back(placed);
  if (!computed.empty()) {
    computed_ = Mapping::anonymous(room_for(computed));
    pack(graph, placement, computed, pool, computed_.data());
  }
  const size_t bytes = room_for(from_files);
  const std::optional<PackCacheEntry> entry = cache_entry(graph, placement, from_files);
  if (std::optional<Mapping> cached = entry ? entry->map(bytes, pool) : std::nullopt) {
    memory_ = *std::move(cached);
  } else {
    memory_ = placement.packs_on_disk ? Mapping::on_disk(spill_folder(placement.cache), bytes)
                                      : Mapping::anonymous(bytes);
    pack(graph, placement, from_files, pool, memory_.data());
    if (entry) writer_ = write_meanwhile(*entry, memory_.bytes());
  }
  // Not sooner: a watched file's lost pages read as zeros, which must not get into the cache.
  files_.emplace(graph.checkpoint != nullptr ? graph.checkpoint->files()
                                             : std::span<const Mapping>());
  files_->add_cache_entry(memory_);
  const auto locate = [&](const PlacedWeights& weights, const std::byte* next) {
    for (const PlacedWeight& placed : weights) {
      addresses_[{placed.id, placed.device}] =
          placed.bytes == 0 ? graph.weights.at(placed.id).stored_bytes().data() : next;
      next += round_up(placed.bytes, TENSAI_ALIGNMENT);
    }
  };
  locate(from_files, memory_.data());
  locate(computed, computed_.data());
}

const void* PackedWeights::find(uint32_t id, size_t device) const {
  const auto found = addresses_.find({id, device});
  return found == addresses_.end() ? nullptr : found->second;
}

}  // namespace tensai
