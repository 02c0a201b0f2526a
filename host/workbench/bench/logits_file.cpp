#include "host/workbench/bench/logits_file.hpp"

#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "host/core/platform/atomic_file.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

// Version 1.0 of the format: a magic string, the length of the rest, and a padded Python dict.
std::string npy_header(size_t rows, size_t columns) {
  using namespace std::string_literals;
  constexpr char kDictBytes = 118;  // so that the data starts at a multiple of 64
  const std::string dict =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  return "\x93NUMPY\1\0"s + kDictBytes + '\0' + fmt::format("{:{}}\n", dict, kDictBytes - 1);
}

void check_tokens(std::span<const Token> tokens, const Plan& plan) {
  if (tokens.size() > plan.context) {
    fail("there are {} ids and the context holds {}: give fewer or raise -ctx", tokens.size(),
         plan.context);
  }
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) < plan.graph.vocabulary) continue;
    fail("the id {} is outside the model's vocabulary of {}", token, plan.graph.vocabulary);
  }
}

void write_array(Engine& engine, std::span<const Token> tokens, const std::string& header,
                 const auto& write) {
  write(std::as_bytes(std::span(header)));
  for (Sequence sequence = engine.start(); !tokens.empty();) {
    const size_t rows = std::min(tokens.size(), engine.chunk_rows());
    write(std::as_bytes(engine.step({&sequence, tokens.first(rows), rows}).values));
    tokens = tokens.subspan(rows);
  }
}

}  // namespace

void write_logits(OpenedModel& model, std::span<const Token> tokens, const fs::path& path) {
  check_tokens(tokens, model.plan());
  Engine& engine = model.engine();
  const size_t columns = engine.plan().graph.output.size();
  const std::string header = npy_header(tokens.size(), columns);
  // A pipe, or a link such as /dev/stdout, is written to and not replaced.
  if (const auto status = fs::symlink_status(path);
      fs::exists(status) && !fs::is_regular_file(status)) {
    std::ofstream stream(path, std::ios::binary);
    write_array(engine, tokens, header, [&](std::span<const std::byte> bytes) {
      stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush();
      if (!stream) fail("cannot write {}: {}", path.string(), std::strerror(errno));
    });
    return;
  }
  AtomicFile file(path, header.size() + tokens.size() * columns * sizeof(float),
                  permissions_for(path, model.checkpoint().file_paths()));
  size_t written = 0;
  write_array(engine, tokens, header, [&](std::span<const std::byte> bytes) {
    file.write(written, bytes);
    written += bytes.size();
  });
  file.commit();
}

}  // namespace tensai
