#include "host/workbench/bench/logits_file.hpp"

#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "host/core/platform/atomic_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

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

MediaFeeder place_among(std::span<const Token> tokens, std::span<const PictureFile> files,
                        OpenedModel& model) {
  if (files.empty()) return {};
  const std::optional<PictureReader> reader = picture_reader(model.vision());
  if (!reader) refuse_pictures();
  Pictures pictures(files.size());
  std::ranges::transform(files, pictures.begin(), reader->read);
  return MediaFeeder(
      find_media_spans(tokens, pictures, *reader, Tokenizer::load(model.checkpoint())));
}

void write_array(OpenedModel& model, std::span<const Token> tokens, MediaFeeder& media,
                 const std::string& header, const auto& write) {
  write(std::as_bytes(std::span(header)));
  Engine& engine = model.engine();
  for (Sequence sequence = engine.start(); sequence.size() < tokens.size();) {
    const size_t done = sequence.size();
    if (media.needs_encoding(done, engine.chunk_rows())) media.encode_next(done, *model.vision());
    const size_t rows =
        std::min({tokens.size(), media.readable_end(done), done + engine.chunk_rows()}) - done;
    const Feed feed{.sequence = &sequence,
                    .tokens = tokens.subspan(done, rows),
                    .outputs = rows,
                    .inputs = media.inputs(done, rows)};
    write(std::as_bytes(engine.step(feed).values));
  }
}

}  // namespace

void write_logits(OpenedModel& model, std::span<const Token> tokens,
                  std::span<const PictureFile> pictures, const fs::path& path) {
  check_tokens(tokens, model.plan());
  MediaFeeder media = place_among(tokens, pictures, model);
  Engine& engine = model.engine();
  const size_t columns = engine.plan().graph.output.size();
  const std::string header = npy_header(tokens.size(), columns);
  // A pipe, or a link such as /dev/stdout, is written to and not replaced.
  if (const auto status = fs::symlink_status(path);
      fs::exists(status) && !fs::is_regular_file(status)) {
    std::ofstream stream(path, std::ios::binary);
    write_array(model, tokens, media, header, [&](std::span<const std::byte> bytes) {
      stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush();
      if (!stream) fail("cannot write {}: {}", path.string(), std::strerror(errno));
    });
    return;
  }
  AtomicFile file(path, header.size() + tokens.size() * columns * sizeof(float),
                  permissions_for(path, model.checkpoint().file_paths()));
  size_t written = 0;
  write_array(model, tokens, media, header, [&](std::span<const std::byte> bytes) {
    file.write(written, bytes);
    written += bytes.size();
  });
  file.commit();
}

}  // namespace tensai
