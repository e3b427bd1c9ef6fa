#include "formats/frames/png_format.h"

#include "base/error.h"
#include "formats/frames/file_axes.h"
#include "formats/frames/png_file.h"
#include "formats/measures.h"

namespace voxmill {
namespace {

/// Each file is one grain.
class PngSource final : public Source {
 public:
  PngSource(std::vector<Path> files, PngHeader header, const Shape& shape, const Shape& grain)
      : Source({shape,
                header.dtype,
                grain,
                false,
                {Scratch::footprint(header.byte_count()), PngFile::working_bytes(header)}}),
        files_(std::move(files)),
        header_(std::move(header)) {}

  std::unique_ptr<Reader> open_reader() const override { return std::make_unique<Decoder>(*this); }

 private:
  class Decoder final : public Reader {
   public:
    explicit Decoder(const PngSource& source) : source_(source) {}

    void read(const View& out, Worker& worker) override {
      const Grid grid{source_.layout().grain};
      const Shape index = grid.cells(out.box).begin;
      const Path& path = source_.files_[grid.cells(Box::of(source_.layout().shape)).offset(index)];
      ++worker.tally.decodes;
      const Timer timer(worker.tally, Activity::decode, source_.header_.byte_count());
      PngFile file(path);
      if (!file.header().has_pixels_of(source_.header_))
        fail(ErrorKind::io, "{}: the file has changed since it was opened.", path.native());
      Scratch::Frame frame(worker.scratch);
      const bool direct = out.box == grid.box(index) && out.is_dense();
      const View whole = direct ? out : frame.take(out.dtype, grid.box(index));
      file.decode(whole.bytes());
      if (!direct) copy(whole.sub(out.box), out);
    }

   private:
    const PngSource& source_;
  };

  std::vector<Path> files_;
  PngHeader header_;
};

/// Returns the header that all files share, with the longest of their palettes.
PngHeader read_common_header(const std::vector<Path>& files) {
  PngHeader first = PngFile(files[0]).header();
  for (const Path& file : std::span(files).subspan(1)) {
    const PngHeader own = PngFile(file).header();
    if (!own.has_pixels_of(first) || own.palette.empty() != first.palette.empty()) {
      fail(ErrorKind::mismatch, "{}: it is {}, but {} is {}. All planes must be alike.",
           file.native(), own.describe(), files[0].filename().native(), first.describe());
    }
    // Programs leave out the colours after the last that a picture uses.
    const auto [mine, theirs] = std::ranges::mismatch(own.palette, first.palette);
    if (mine != own.palette.end() && theirs != first.palette.end()) {
      fail({ErrorKind::unsupported, "palettes_differ"},
           "{}: its palette differs from that of the files before it, so their values do not mean "
           "the same. Save them as RGB.",
           file.native());
    }
    if (own.palette.size() > first.palette.size()) first.palette = own.palette;
  }
  return first;
}

/// Most programs state a screen's or a printer's resolution, so only a finer one is believed.
Dimension png_dimension(char letter, double per_meter) {
  constexpr double finest_printer = 2420 / 0.0254;
  Dimension dimension{letter};
  if (per_meter > finest_printer) set_spacing(dimension, 1e6 / per_meter, "um");
  return dimension;
}

/// With `stacked`, even a single file gets a z axis.
StoredImage open_png(const std::vector<Path>& files, const OpenRequest& request, bool stacked) {
  const PngHeader header = read_common_header(files);
  StoredImage image{.format = "png",
                    .details = fmt::format("PNG, {}", counted(std::ssize(files), "file")),
                    .dimensions = {png_dimension('y', header.y_per_meter),
                                   png_dimension('x', header.x_per_meter)},
                    .files = files};
  std::vector<Index> own{header.height, header.width};
  if (header.samples > 1) {
    own.push_back(header.samples);
    image.dimensions.push_back({'c'});
    image.channels =
        header.samples > 2 ? named_channels({"red", "green", "blue"}) : named_channels({"grey"});
    if (header.samples % 2 == 0) image.channels.push_back({"alpha"});
  }
  if (!header.palette.empty()) {
    image.notes.push_back(make_note("palette_indices",
                                    "the values are places in a palette of colours, as those of "
                                    "labels are. To have the colours, save it as RGB."));
  }
  std::vector<Index> lengths =
      stacked ? add_file_axes(image, files, request) : std::vector<Index>();
  lengths.insert(lengths.end(), own.begin(), own.end());
  image.source = std::make_shared<PngSource>(files, header, shape_of_lengths(lengths, header.dtype),
                                             shape_of_lengths(own, header.dtype));
  return image;
}

}  // namespace

constinit const Format png_format{
    .name = "PNG",
    .endings = ".png",
    .signature = "\x89PNG",
    .open_file =
        [](const OpenRequest& request) { return open_png({request.path}, request, false); },
    .open_series = [](const std::vector<Path>& files,
                      const OpenRequest& request) { return open_png(files, request, true); }};

}  // namespace voxmill
