// With AVX-512, one row meets a grid's points as they are looked up. Otherwise each slab is
// expanded to bytes first, so that all grid types share those tiles.
#include "block_format.hpp"
#include "grid_slab.hpp"

namespace tensai::cpu {
namespace {

using namespace encodings;

// What all grid types with groups of this size expand to.
template <size_t Group>
struct Expanded {
  static constexpr std::string_view kName{};
  static constexpr BlockForm kForm{
      .size = 256, .group = Group, .bits = 3, .zero = 63, .codebook = {126}};
};

template <class Stored>
struct GridFormat {
  using Levels = Expanded<Stored::kForm.group>;
  using Shared = BlockFormat<Levels>;
  using Packed = GridSlab<Stored::kGrid, Levels::kForm.zero>;
  using Record = typename Shared::Record;

  static constexpr std::string_view kName = Stored::kName;
  static constexpr size_t kInputs = Shared::kInputs;
  static constexpr size_t kRuns = Shared::kRuns;
  static constexpr size_t kTileRows = Shared::kTileRows;
  static constexpr bool kWorthUnpacking = true;

  struct Unpacked : Shared::Unpacked {
    [[gnu::flatten, gnu::noinline]] void unpack(const Packed& from) {
      constexpr size_t kRequests = lines_in(sizeof(Packed)) / (kRuns * kPanelVectors) + 1;
      ReadAhead ahead{reinterpret_cast<const std::byte*>(&from) + kReadAheadBytes,
                      divide_up(sizeof(Packed), kRuns * kPanelVectors * kRequests)};
      for (size_t v = 0; v < kPanelVectors; ++v) {
        from.expand(v, [&](size_t run, const U32* codes) {
          ahead.advance<kRequests>();
          repeat<kRunVectors>([&](size_t which) { this->codes_[run][which][v] = codes[which]; });
        });
        repeat<Stored::kForm.groups()>(
            [&](size_t group) { this->scales_[group][v] = from.scale(group, v); });
      }
    }
  };
  using Paired = Unpacked;
  static_assert(sizeof(Unpacked) == sizeof(typename Shared::Unpacked));

  static void pack(const std::byte* rows, size_t row_count, size_t width, Packed* slabs) {
    const size_t count = width / kInputs;
    for (size_t slab = 0; slab < count; ++slab) {
      for (size_t row = 0; row < row_count; ++row) {
        slabs[slab].set(row, element<Stored>(rows, row * count + slab).read());
      }
    }
  }

  static void prepare(const float* values, size_t count, Record* records, size_t stride) {
    using Codes = int8_t __attribute__((vector_size(16)));
    Shared::prepare(values, count, records, stride);
    for (size_t first = 0; first < count; first += sizeof(Codes)) {
      int8_t* stored = &records[first / kInputs * stride].codes[first % kInputs];
      const Codes reordered =
          [codes = element<Codes>(stored, 0)]<size_t... Place>(std::index_sequence<Place...>) {
            return __builtin_shufflevector(codes, codes, weight_at(Place, Packed::kFields)...);
          }(std::make_index_sequence<sizeof(Codes)>{});
      std::memcpy(stored, &reordered, sizeof reordered);
    }
  }

  template <size_t Rows>
  static void tile(const Unpacked* slabs, size_t count, const Record* records, Sums* sums,
                   ReadAhead ahead) {
    Shared::template tile<Rows, typename Shared::Unpacked>(slabs, count, records, sums, ahead);
  }

  template <size_t Rows>
  static void tile(const Packed* slabs, size_t count, const Record* records, Sums* sums,
                   ReadAhead ahead) {
    if constexpr (Rows == 1 && kLanes == 16) {
      BlockFormat<Levels, Record, Packed>::template tile<Rows>(slabs, count, records, sums, ahead);
    } else {
      Unpacked unpacked;
      for (size_t slab = 0; slab < count; ++slab) {
        unpacked.unpack(slabs[slab]);
        tile<Rows>(&unpacked, 1, records + slab * Rows, sums, {ahead.next, 0});
      }
    }
  }
};

}  // namespace

template <class Stored>
inline constexpr size_t kFewestTilesToUnpack<GridFormat<Stored>> = 2;

std::span<const Kernel> grid_kernels() {
  static constexpr auto kKernels = std::apply(
      []<class... Stored>(Stored...) {
        return std::array{make_kernel<GridFormat<Stored>>("panels/2")...};
      },
      Gridded{});
  return kKernels;
}

}  // namespace tensai::cpu
