#include "host/workbench/conformance/matrices.hpp"

namespace tensai::conformance {

using oracle::Doubles;
using oracle::exact;

namespace {

std::string make_blocks(const Encoding& encoding, size_t count, std::mt19937& random, int fill) {
  std::string bytes;
  std::string block(encoding.block_bytes, '\0');
  std::vector<float> values(encoding.block_size);
  while (bytes.size() < encoding.bytes(count)) {
    for (char& byte : block) byte = static_cast<char>(fill < 0 ? random() : fill);
    // The scales are at one end.
    for (size_t i = 0; fill >= 0 && i < 4; ++i)
      block[i] = block[block.size() - 1 - i] = static_cast<char>(random());
    encoding.decode(block.data(), values.size(), values.data());
    const auto ordinary = [](float value) { return std::abs(value) < 8; };
    const auto visible = [](float value) { return std::abs(value) > 0.01; };
    if (std::ranges::all_of(values, ordinary) && std::ranges::any_of(values, visible))
      bytes += block;
  }
  return bytes;
}

}  // namespace

Doubles add_matrix(Sketch& sketch, const std::string& name, const Encoding& encoding,
                   const Shape& shape, int fill) {
  const std::string bytes = make_blocks(encoding, element_count(shape), sketch.random, fill);
  sketch.add_bytes(name, shape, encoding.name, bytes);
  std::vector<float> values(element_count(shape));
  encoding.decode(bytes.data(), values.size(), values.data());
  return exact(values);
}

Doubles add_integer_rows(Sketch& sketch, size_t rows, size_t width, bool extreme) {
  std::vector<float> values(rows * width);
  for (size_t i = 0; i < values.size(); ++i) {
    int code = static_cast<int>(extreme ? i / width % 3 : sketch.random() % 3) - 1;
    if (extreme && code == 0) code = sketch.random() % 2 == 0 ? 1 : -1;
    values[i] = std::ldexp(static_cast<float>(code), -static_cast<int>(i % width / 256 % 3));
  }
  sketch.add_floats("x", {rows, width}, values);
  return exact(values);
}

Value plain_matmul(Model& model) {
  return linear(Sketch::input(model, "x"), Sketch::weight(model, "w"));
}

}  // namespace tensai::conformance
