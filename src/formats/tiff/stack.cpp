#include "formats/tiff/stack.h"

#include "base/error.h"
#include "formats/gaps.h"
#include "formats/series.h"
#include "formats/tiff/dialect.h"
#include "formats/tiff/modulo.h"
#include "formats/tiff/ome_xml.h"

namespace voxmill {
namespace {

/// Most writers put a printer's or a screen's resolution without meaning it. So a resolution in
/// inches is believed only if it is finer than any printer's. One in centimeters is believed unless
/// it equals a usual figure for screens or printers.
void apply_resolution(TiffStack& stack) {
  const TiffTags& tags = stack.tags;
  // Inches are TIFF's default.
  const bool inches = tags.resolution_unit == 2 || tags.resolution_unit == 0;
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

/// Adds the pages from the current one on. `number` is the current page's.
void scan_pages(TiffFile& file, TiffStack& stack, Index number, bool is_slide) {
  const bool ome = number > 0 || is_ome_xml(stack.tags.description);
  const bool tiled = file.is_tiled();
  // A file may begin with its thumbnail, and some writers mark every page as one.
  bool thumbnails = file.is_thumbnail();
  do {
    ++number;
    if (file.is_thumbnail() && !thumbnails) continue;
    if (!file.is_thumbnail() && std::exchange(thumbnails, false)) stack.pages.clear();
    // A slide's thumbnail is in strips, and that of a small slide has the image's own size.
    if (is_slide && tiled && !file.is_tiled()) continue;
    const PageFormat format = file.format();
    if (stack.pages.empty()) {
      stack.format = format;
      stack.segments = {};
    }
    if (format != stack.format) {
      if (ome) break;  // The next image begins here.
      if (thumbnails || is_slide) continue;
      fail(ErrorKind::mismatch, "{}: page {} is {}, but the first is {}. All planes must be alike.",
           stack.files[0].native(), number, format.describe(), stack.format.describe());
    }
    Segments segments;
    stack.pages.push_back(file.locate(format, segments));
    stack.segments.widen(segments);
  } while (file.next_page());
  if (stack.pages.size() > 1) stack.outer.push_back({{}, std::ssize(stack.pages)});
}

/// Scans a file's pages, and arranges them unless it has OME-XML. An error names the file's
/// dialect.
TiffStack scan_in_dialect(const Path& path) {
  TiffDialect dialect = dialect_by_ending(path);
  const auto is_refused = [&] { return !dialect.name.empty() && dialect.arrange == nullptr; };
  try {
    TiffFile file(path);
    TiffStack stack{.files = {path}, .tags = file.tags()};
    dialect = dialect_of(path, stack.tags);
    if (is_refused()) refuse_format(dialect.name);
    scan_pages(file, stack, 0, dialect.is_slide);
    if (is_ome_xml(stack.tags.description)) return stack;
    apply_resolution(stack);
    if (dialect.arrange != nullptr) {
      stack.dialect_name = dialect.name;
      dialect.arrange(stack);
    } else if (!apply_imagej(stack)) {
      apply_shaped(stack);
      apply_sem_pixel_size(stack);
    }
    return stack;
  } catch (const Error& error) {
    if (dialect.name.empty() || !is_fault_of_input(error) || error.kind() == ErrorKind::not_found)
      throw;
    if (is_refused()) refuse_format(dialect.name);
    fail(error, "{} It is in the format {}. {}", error.what(), dialect.name, export_advice);
  }
}

/// Returns the planes that were never written. `letters` are those of the source's dimensions.
std::vector<Gap> gaps_of(const TiffStack& stack, const TiffAxes& axes, std::string_view letters) {
  if (std::ranges::none_of(stack.pages, &TiffPage::is_missing)) return {};
  const std::size_t first = rank - letters.size();
  Shape shape = ones;
  for (std::size_t i = 0; i < stack.outer.size(); ++i) shape.at(i) = stack.outer[i].size;
  std::vector<Gap> gaps;
  for (const Box& pages : find_missing_pages(stack.pages, shape)) {
    Box box = Box::of(axes.shape);
    for (std::size_t i = 0; i < stack.outer.size(); ++i) {
      const char letter = stack.outer[i].dimension.letter;
      const Index each = letter == 'c' ? stack.format.samples : 1;
      box = box.with(static_cast<int>(first + (letter == 0 ? i : letters.find(letter))),
                     {pages.begin.at(i) * each, pages.end.at(i) * each});
    }
    gaps.push_back({box, phrase("the planes {} were never written. Leave them out with `crop=`, or "
                                "have zeros in their place with `skip_broken`.",
                                describe_ranges(box, axes.shape, letters))});
  }
  return gaps;
}

}  // namespace

void TiffStack::append(const TiffStack& other, TiffPage page, std::int32_t file) {
  if (other.format != format) {
    fail(ErrorKind::mismatch, "{}: it is {}, but {} is {}. All planes must be alike.",
         other.files[0].native(), other.format.describe(), files[0].filename().native(),
         format.describe());
  }
  segments.widen(other.segments);
  if (!page.is_missing()) page.file = file;
  pages.push_back(page);
}

TiffStack scan_tiff(const Path& path, Index first_page) {
  TiffFile file(path);
  for (Index number = 0; number < first_page; ++number) {
    if (file.next_page()) continue;
    fail(ErrorKind::corrupt,
         "{}: the file is truncated: it has {}, and the image begins on page {}.", path.native(),
         counted(number + 1, "page"), first_page + 1);
  }
  TiffStack stack{.files = {path}, .tags = file.tags()};
  scan_pages(file, stack, first_page, false);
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

TiffStack read_tiff_stack(const Path& path, std::optional<Index> chosen,
                          std::span<const Path> series, bool as_stored) {
  return naming(path.native(), [&] {
    TiffStack stack = scan_in_dialect(path);
    if (is_ome_xml(stack.tags.description))
      return assemble_ome_tiff(std::move(stack), chosen, series, as_stored);
    if (!chosen) return stack;
    // A reader that knows the order of the pages may find several images among them.
    if (const auto& doubt = stack.doubt; doubt && stack.images.empty())
      throw Error(ErrorKind::mismatch, doubt->code, doubt->text, doubt->option);
    if (stack.images.empty()) {
      fail(ErrorKind::mismatch,
           "it holds one image, and has no OME-XML to choose another from. Leave out ::{}.",
           *chosen);
    }
    if (*chosen >= std::ssize(stack.images)) {
      fail(ErrorKind::mismatch, "there is no image {}: it holds {}, counted from 0.", *chosen,
           stack.images.size());
    }
    return stack.open_image(*chosen);
  });
}

void set_images(TiffStack& stack, Index count, std::function<TiffStack(Index)> open) {
  stack = open(0);
  if (count == 1) return;
  for (Index image = 0; image < count; ++image) stack.images.push_back(image);
  stack.open_image = std::move(open);
}

bool may_hold_several_images(const Path& path) {
  // Of a file that may be left to the outside readers, only they can tell.
  if (!dialect_by_ending(path).name.empty()) return true;
  const TiffFile file(path);
  try {
    file.format();
  } catch (const Error& error) {
    return error.code() == "variant_not_read";
  }
  const TiffTags tags = file.tags();
  const std::string_view text = tags.description;
  if (!is_ome_xml(text)) {
    const TiffDialect dialect = dialect_of(path, tags);
    return !dialect.name.empty() && dialect.arrange != arrange_scanimage &&
           dialect.arrange != arrange_metaseries;
  }
  const OmeDocument document(text);
  return document.image_count() > 1 || Unfolding(document, 0, false).part_count() > 1 ||
         !document.metadata_file().empty();
}

StoredImage to_image(TiffStack stack, int level) {
  const std::vector<TiffLevel> levels = choose_level(stack, level);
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
    if (stack.tags.rgb && samples.size == 3)
      stack.channels = named_channels({"red", "green", "blue"});
    if (stack.tags.rgb && samples.size == 4 && format.interleaved && format.dtype == DType::uint8)
      stack.channels = named_channels({"red", "green", "blue", "alpha"});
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
  StoredImage image{stack.dialect_name == "OME-TIFF" ? "ome-tiff" : "tiff",
                    fmt::format("{}, {}, {}", stack.dialect_name, stack.tags.compression,
                                counted(std::ssize(stack.pages), "page"))};
  if (stack.files.size() > 1) image.details += fmt::format(" in {} files", stack.files.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    axes.shape[rank - all.size() + i] = all[i].size;
    axes.stride[rank - all.size() + i] = all[i].stride;
    image.dimensions.push_back(all[i].dimension);
  }
  check_size(axes.shape, item_size(format.dtype));
  for (const auto& [y, x] : levels) {
    StoredLevel own{fmt::to_string(image.levels.size()),
                    {axes.shape.end() - std::ssize(all), axes.shape.end()},
                    image.dimensions};
    for (std::size_t i = all.size() - (rank - axes.y_axis); const PageDimension& side : {y, x}) {
      own.shape[i] = side.size;
      own.dimensions[i++] = side.dimension;
    }
    image.levels.push_back(std::move(own));
  }
  std::vector<Dimension> named = image.dimensions;
  name_dimensions(named);
  std::string letters;
  for (const Dimension& dimension : named) letters += dimension.letter;
  axes.gaps = gaps_of(stack, axes, letters);
  image.doubt = stack.doubt;
  if (!stack.folded_axis.empty()) {
    image.doubt = make_warning("folded_axis",
                               "its OME-XML has a Modulo annotation that folds {}. To read the "
                               "planes as they are stored, pass `axes={}`.",
                               stack.folded_axis, letters);
  }
  image.plane_z = stack.z;
  image.image_name = stack.name;
  image.images = std::exchange(stack.images, {});
  if (stack.open_image) {
    image.open_image = [open = std::exchange(stack.open_image, {}), level](Index number) {
      return to_image(open(number), level);
    };
  }
  image.channels = stack.channels;
  drop_unchosen_colours(image.channels);
  image.acquired = stack.acquired;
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

}  // namespace voxmill
