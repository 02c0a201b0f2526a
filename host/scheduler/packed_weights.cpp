#include "host/scheduler/packed_weights.hpp"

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
  const Shape& shape = piece.weight->shape;
  const size_t height = shape.size() == 1 ? 1 : shape[shape.size() - 2];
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

}  // namespace

PackedWeights::PackedWeights(const Graph& graph, const Placement& placement, ThreadPool& pool)
    : memory_(Mapping::anonymous(placement.weight_bytes() +
                                 placement.weights.size() * TENSAI_ALIGNMENT)) {
  std::vector<Piece> pieces;
  std::byte* next = memory_.data();
  for (const PlacedWeight& placed : placement.weights) {
    const Weight& weight = graph.weights.at(placed.id);
    addresses_[{placed.id, placed.device}] =
        placed.bytes == 0 ? weight.stored_bytes().data() : next;
    if (placed.bytes != 0) cut_into_pieces({&placed, &weight, 0, 0, next}, pieces);
    next += round_up(placed.bytes, TENSAI_ALIGNMENT);
  }
  const auto count = static_cast<uint32_t>(pieces.size());
  pool.run({&count, 1}, [&](size_t, size_t index, size_t) {
    convert(pieces[index], *placement.devices[pieces[index].placed->device].table);
  });
}

const void* PackedWeights::find(uint32_t id, size_t device) const {
  const auto found = addresses_.find({id, device});
  return found == addresses_.end() ? nullptr : found->second;
}

}  // namespace tensai
