// Decodes PNG, JPEG and WebP. A plugin that includes this needs PICTURES in `tensai_add_plugin`.
#pragma once

#include <libexif/exif-data.h>
#include <spng.h>
#include <turbojpeg.h>
#include <webp/demux.h>

#include <cstring>
#include <memory>
#include <span>
#include <string_view>

#include "tensai/error.hpp"
#include "tensai/pixels.hpp"

namespace tensai {

// Above the 50 million of a phone's largest usual photo.
inline constexpr size_t kMostPicturePixels = size_t{1} << 26;

namespace detail {

template <class Handle, class Result>
auto owned(Handle* handle, Result (*release)(Handle*)) {
  if (handle == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Handle, Result (*)(Handle*)>(handle, release);
}

inline const uint8_t* bytes_of(std::string_view file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

inline void check_picture_size(size_t width, size_t height) {
  if (width * height <= kMostPicturePixels) return;
  throw Error(text("it has ", width, " by ", height, " pixels, and the limit is ",
                   kMostPicturePixels, " in all: scale it down"));
}

// From a JPEG file or a bare EXIF block. 1 is upright.
inline int exif_orientation(std::string_view bytes) {
  constexpr std::string_view kHeader("Exif\0\0", 6);
  std::string block;
  if (bytes.starts_with("II") || bytes.starts_with("MM")) bytes = block = text(kHeader, bytes);
  const auto exif = owned(exif_data_new_from_data(bytes_of(bytes), bytes.size()), exif_data_unref);
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

// What is transparent shows white, as in the models' own processors.
inline Pixels over_white(const uint8_t* rgba, size_t width, size_t height) {
  Pixels picture(width, height);
  for (size_t at = 0; at < picture.rgb.size(); at += 3, rgba += 4) {
    for (size_t i = 0; i < 3; ++i)
      picture.rgb[at + i] = 255 - ((255 - rgba[i]) * rgba[3] + 127) / 255;
  }
  return picture;
}

inline Pixels decode_png(std::string_view file) {
  const auto png = owned(spng_ctx_new(0), spng_ctx_free);
  const auto check = [](int code) {
    if (code != 0) throw Error(text("it is a damaged PNG: ", spng_strerror(code)));
  };
  // Text and profiles are compressed too.
  check(spng_set_chunk_limits(png.get(), 32 << 20, 64 << 20));
  check(spng_set_png_buffer(png.get(), file.data(), file.size()));
  spng_ihdr header{};
  check(spng_get_ihdr(png.get(), &header));
  check_picture_size(header.width, header.height);
  std::vector<uint8_t> rgba(size_t{4} * header.width * header.height);
  check(spng_decode_image(png.get(), rgba.data(), rgba.size(), SPNG_FMT_RGBA8, SPNG_DECODE_TRNS));
  spng_exif exif{};
  const bool has_exif = spng_get_exif(png.get(), &exif) == 0;
  return upright(over_white(rgba.data(), header.width, header.height),
                 has_exif ? exif_orientation({exif.data, exif.length}) : 1);
}

inline Pixels decode_jpeg(std::string_view file) {
  const auto jpeg = owned(tjInitDecompress(), tjDestroy);
  // The library goes on after stray bytes, as viewers do, but would also fill in what is missing.
  const auto check = [&](int code) {
    if (code == 0) return;
    const char* fault = tjGetErrorStr2(jpeg.get());
    if (tjGetErrorCode(jpeg.get()) == TJERR_FATAL || std::strstr(fault, "remature") != nullptr)
      throw Error(text("it is a damaged JPEG: ", fault));
  };
  int width = 0;
  int height = 0;
  int sampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(jpeg.get(), bytes_of(file), file.size(), &width, &height, &sampling,
                            &colours));
  if (width <= 0 || height <= 0) throw Error("it is a damaged JPEG: it has no pixels");
  check_picture_size(width, height);
  const bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  Pixels picture(width, height);
  std::vector<uint8_t> inks(has_inks ? picture.rgb.size() / 3 * 4 : 0);
  check(tjDecompress2(jpeg.get(), bytes_of(file), file.size(),
                      has_inks ? inks.data() : picture.rgb.data(), width, 0, height,
                      has_inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_LIMITSCANS));
  // JPEG stores 255 for no ink.
  for (size_t at = 0; has_inks && at < picture.rgb.size(); ++at)
    picture.rgb[at] = (inks[at / 3 * 4 + at % 3] * inks[at / 3 * 4 + 3] + 127) / 255;
  return upright(std::move(picture), exif_orientation(file));
}

// Of an animation, the first frame.
inline Pixels decode_webp(std::string_view file) {
  const auto check = [](bool holds) {
    if (!holds) throw Error("it is a damaged WebP");
  };
  int width = 0;
  int height = 0;
  check(WebPGetInfo(bytes_of(file), file.size(), &width, &height) != 0);
  check_picture_size(width, height);
  const WebPData data{bytes_of(file), file.size()};
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> webp(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* rgba = nullptr;
  int milliseconds = 0;
  check(webp != nullptr && WebPAnimDecoderGetInfo(webp.get(), &canvas) != 0 &&
        WebPAnimDecoderGetNext(webp.get(), &rgba, &milliseconds) != 0);
  WebPChunkIterator exif{};
  const bool has_exif =
      WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(webp.get()), "EXIF", 1, &exif) != 0;
  const std::string_view block(reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size);
  return upright(over_white(rgba, canvas.canvas_width, canvas.canvas_height),
                 has_exif ? exif_orientation(block) : 1);
}

}  // namespace detail

// Turned as its EXIF says. A picture past the limit is refused before it is decoded. An Error calls
// the file "it".
inline Pixels decode_picture(std::span<const std::byte> bytes) {
  const std::string_view file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (file.starts_with("\x89PNG")) return detail::decode_png(file);
  if (file.starts_with("\xff\xd8")) return detail::decode_jpeg(file);
  if (file.starts_with("RIFF") && file.find("WEBP") == 8) return detail::decode_webp(file);
  throw Error("it is not a PNG, JPEG or WebP picture");
}

}  // namespace tensai
