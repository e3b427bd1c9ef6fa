#include "formats/tiff_stack.h"

#include "base/error.h"
#include "formats/series.h"
#include "formats/tiff.h"

namespace voxmill {
namespace {

void widen(Segments& all, const Segments& page) {
  all = {std::max(all.width, page.width), std::max(all.height, page.height),
         std::max(all.most_stored_bytes, page.most_stored_bytes),
         std::max(all.decoder_copies, page.decoder_copies)};
}

/// Most writers put a printer's or a screen's resolution without meaning it. So inches are believed
/// only beyond any printer's, and centimeters unless they are such a figure converted.
void apply_resolution(TiffStack& stack) {
  const TiffTags& tags = stack.tags;
  const bool inches = tags.resolution_unit == 2 || tags.resolution_unit == 0;  // TIFF's default
  if (!inches && tags.resolution_unit != 3) return;
  const double per_unit = inches ? 25400 : 10000;
  const double per_inch = std::min(tags.x_resolution, tags.y_resolution) * 25400 / per_unit;
  const auto is_about = [&](double usual) { return std::abs(per_inch / usual - 1) < 0.003; };
  constexpr std::array usual{2.54,  72.0,  75.0,  96.0,  100.0, 120.0,
                             144.0, 150.0, 200.0, 300.0, 600.0};
  if (!(per_inch > (inches ? 2420 : 0)) || std::isinf(per_inch) ||
      std::ranges::any_of(usual, is_about))
    return;
  for (const auto& [dimension, resolution] :
       {std::pair{&stack.x, tags.x_resolution}, {&stack.y, tags.y_resolution}}) {
    dimension->scale = seven_digits(per_unit / resolution);
    dimension->unit = "micrometer";
  }
}

/// As OME-Zarr's display settings. Programs write white for a channel whose colour nobody chose, so
/// if all are white or black there are none, and the channels get colours that tell them apart.
Json display_settings(const std::vector<std::uint32_t>& colours) {
  constexpr std::uint32_t white = 0xFFFFFF;
  if (std::ranges::all_of(colours, [](std::uint32_t c) { return c == 0 || c == white; })) return {};
  Json omero;
  for (const std::uint32_t colour : colours) {
    omero.member("channels")
        .push_back(Json::Object{{"active", true},
                                {"color", fmt::format("{:06X}", colour == 0 ? white : colour)}});
  }
  return omero;
}

}  // namespace

void TiffStack::append(const TiffStack& other, TiffPage page, std::int32_t file) {
  if (pages.empty()) {
    format = other.format;
    tags = other.tags;
  } else if (other.format != format) {
    fail(ErrorKind::mismatch, "{}: it is {}, but {} is {}. All planes must be alike.",
         other.files[0].native(), other.format.describe(), files[pages[0].file].filename().native(),
         format.describe());
  }
  widen(segments, other.segments);
  page.file = file;
  pages.push_back(page);
}

TiffStack scan_tiff(const Path& path, Index first_page) {
  TiffFile file(path);
  Index number = 0;
  for (; number < first_page; ++number) {
    if (file.next_page()) continue;
    fail(ErrorKind::corrupt,
         "{}: the file is truncated: it has {}, and the image begins on page {}.", path.native(),
         counted(number + 1, "page"), first_page + 1);
  }
  TiffStack stack{.files = {path}, .tags = file.tags()};
  const bool ome = first_page > 0 || is_ome_xml(stack.tags.description);
  // A file may begin with its thumbnail, and some writers mark every page as one.
  bool thumbnails = file.is_thumbnail();
  do {
    ++number;
    if (file.is_thumbnail() && !thumbnails) continue;
    if (!file.is_thumbnail() && std::exchange(thumbnails, false)) stack.pages.clear();
    const PageFormat format = file.format();
    if (stack.pages.empty()) {
      stack.format = format;
      stack.segments = {};
    }
    if (format != stack.format) {
      if (ome) break;  // the next image begins
      if (thumbnails) continue;
      fail(ErrorKind::mismatch, "{}: page {} is {}, but the first is {}. All planes must be alike.",
           path.native(), number, format.describe(), stack.format.describe());
    }
    Segments segments;
    stack.pages.push_back(file.locate(format, segments));
    widen(stack.segments, segments);
  } while (file.next_page());
  if (stack.pages.size() > 1) stack.outer.push_back({{}, std::ssize(stack.pages)});
  return stack;
}

void require_pages(TiffStack& stack, Index count) {
  if (std::ssize(stack.pages) >= count) return;
  TiffPage page = stack.pages[0];
  const Index room = File::open(stack.files[0]).size() - page.raw_offset;
  const bool contiguous = stack.pages.size() == 1 && page.raw_offset >= 0;
  const Index present = contiguous ? room / stack.format.plane_bytes() : std::ssize(stack.pages);
  if (present < count) {
    fail(ErrorKind::corrupt,
         "the file is truncated: it holds {} of the {} planes that it describes.", present, count);
  }
  check_plane_count(count);
  stack.pages.reserve(count);
  while (std::ssize(stack.pages) < count) {
    page.raw_offset += stack.format.plane_bytes();
    stack.pages.push_back(page);
  }
}

TiffStack read_tiff_stack(const Path& path, std::optional<Index> chosen) {
  TiffStack stack = scan_tiff(path);
  return naming(path.native(), [&] {
    if (is_ome_xml(stack.tags.description))
      return assemble_ome_tiff(stack.tags.description, path, &stack, chosen);
    if (chosen)
      fail(ErrorKind::mismatch, "only an OME-TIFF has images to choose, and this has no OME-XML.");
    apply_resolution(stack);
    if (!apply_imagej(stack)) apply_shaped(stack);
    return std::move(stack);
  });
}

StoredImage to_image(TiffStack stack) {
  struct Stored {
    Dimension dimension;
    Index size;
    Index stride;
  };
  std::vector<Stored> all;
  Index stride = std::ssize(stack.pages);
  for (const auto& [dimension, size] : stack.outer)
    all.push_back({dimension, size, stride /= size});
  const PageFormat& format = stack.format;
  Stored samples{{'c'}, format.samples, 0};
  if (format.samples > 1) {
    // Channels that each have samples become one axis, of which the samples run fastest.
    const auto channels =
        std::ranges::find(all, 'c', [](const Stored& s) { return s.dimension.letter; });
    if (channels != all.end()) {
      samples = {{'c'}, channels->size * format.samples, channels->stride};
      all.erase(channels);
    }
    if (stack.tags.rgb && samples.size == 3) stack.channel_names = {"red", "green", "blue"};
    if (!format.interleaved) all.push_back(samples);
  }
  all.push_back({stack.y, format.height, 0});
  all.push_back({stack.x, format.width, 0});
  if (format.interleaved) all.push_back(samples);
  if (all.size() > rank) {
    fail(ErrorKind::unsupported, "the data has {} dimensions; at most {} are read.", all.size(),
         rank);
  }

  TiffAxes axes{.y_axis = format.interleaved ? rank - 3 : rank - 2};
  if (format.samples > 1) axes.sample_axis = format.interleaved ? rank - 1 : rank - 3;
  StoredImage image{stack.flavour == "OME-TIFF" ? "ome-tiff" : "tiff",
                    fmt::format("{}, {}, {}", stack.flavour, stack.tags.compression,
                                counted(std::ssize(stack.pages), "page"))};
  if (stack.files.size() > 1) image.details += fmt::format(" in {} files", stack.files.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    axes.shape[rank - all.size() + i] = all[i].size;
    axes.stride[rank - all.size() + i] = all[i].stride;
    image.dimensions.push_back(all[i].dimension);
  }
  check_size(axes.shape, item_size(format.dtype));
  image.channel_names = stack.channel_names;
  image.omero = display_settings(stack.channel_colours);
  image.notes = stack.notes;
  image.files = stack.files;
  if (!stack.metadata_file.empty()) image.files.push_back(stack.metadata_file);
  image.source = make_tiff_source(std::move(stack), axes);
  return image;
}

bool has_tiff_signature(std::string_view start) {
  using std::string_view_literals::operator""sv;
  return start.starts_with("II*\0"sv) || start.starts_with("MM\0*"sv) ||
         start.starts_with("II+\0"sv) || start.starts_with("MM\0+"sv);
}

StoredImage open_tiff(const Path& path, std::optional<Index> chosen) {
  return to_image(read_tiff_stack(path, chosen));
}

}  // namespace voxmill
