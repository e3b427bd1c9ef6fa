#include <map>

#include "base/error.h"
#include "formats/ome_xml.h"
#include "formats/tiff.h"
#include "formats/tiff_stack.h"

namespace voxmill {
namespace {

/// The files of a set, each scanned once.
class FileSet {
 public:
  FileSet(Path xml_path, const OmeImage& image, const TiffStack* own)
      : xml_path_(std::move(xml_path)), image_(image), own_(own) {
    const auto same_file = [&](const OmePlanes& planes) {
      return planes.file == image.planes[0].file;
    };
    single_ = std::ranges::all_of(image.planes, same_file);
  }

  /// The number of the file that holds the planes.
  std::int32_t find(const OmePlanes& planes) {
    // A file that was renamed still calls itself by its old name.
    const bool own =
        own_ != nullptr &&
        (planes.file.empty() ||
         (planes.uuid.empty() || image_.uuid.empty() ? single_ : planes.uuid == image_.uuid));
    if (!own && planes.file.empty())
      fail(ErrorKind::corrupt, "the OME-XML does not name the file of some planes.");
    const auto [place, added] =
        numbers_.try_emplace(own ? "" : planes.file, static_cast<std::int32_t>(scans.size()));
    if (added) scans.push_back(own ? *own_ : scan(xml_path_.parent_path() / planes.file));
    return place->second;
  }

  std::vector<TiffStack> scans;

 private:
  static TiffStack scan(const Path& path) {
    if (!is_present(path)) {
      fail(ErrorKind::not_found, "some planes are in {}, which is missing. Restore it.",
           path.native());
    }
    TiffStack stack = scan_tiff(path);
    stack.tags.description = {};  // each file may repeat the XML of all
    return stack;
  }

  Path xml_path_;
  const OmeImage& image_;
  const TiffStack* own_;
  bool single_;
  std::map<std::string, std::int32_t> numbers_;
};

TiffStack assemble_from_companion(const Path& path) {
  const std::string xml = File::open(path).read_start(256 * mebibyte);
  TiffStack stack = naming(path.native(), [&] { return assemble_ome_tiff(xml, path, nullptr); });
  stack.metadata_file = path;
  return stack;
}

/// Follows a file's pointer to the one that has the XML.
TiffStack assemble_from(const Path& path) {
  if (!is_present(path)) {
    fail(ErrorKind::not_found, "its OME-XML is in {}, which is missing. Restore it.",
         path.native());
  }
  if (!has_tiff_signature(File::open(path).read_start(4))) return assemble_from_companion(path);
  const TiffStack master = scan_tiff(path);
  if (!parse_ome_xml(master.tags.description).metadata_file.empty()) {
    fail(ErrorKind::corrupt, "its OME-XML should be in {}, which only points on.", path.native());
  }
  return assemble_ome_tiff(master.tags.description, path, &master);
}

}  // namespace

bool is_ome_xml(std::string_view text) {
  const std::string_view start = trim(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  return start.starts_with('<') &&
         (start.find("<OME ") != std::string_view::npos ||
          start.find(":OME ") != std::string_view::npos || start.ends_with("OME>"));
}

TiffStack assemble_ome_tiff(std::string_view xml, const Path& xml_path, const TiffStack* scanned) {
  OmeImage image = parse_ome_xml(xml);
  if (!image.metadata_file.empty() && scanned != nullptr) {
    return assemble_from(xml_path.parent_path() / image.metadata_file);
  }
  if (image.planes.empty()) image.planes.emplace_back();
  FileSet files(xml_path, image, scanned);
  const std::int32_t first = files.find(image.planes[0]);
  const PageFormat format = files.scans[first].format;
  if (image.shape[axis_x] != format.width || image.shape[axis_y] != format.height) {
    fail(ErrorKind::corrupt, "the OME-XML describes planes of {} x {}, but the pages are {}.",
         image.shape[axis_y], image.shape[axis_x], format.describe());
  }
  // SizeC counts the samples too.
  if (image.shape[axis_c] % format.samples == 0) image.shape[axis_c] /= format.samples;

  TiffStack stack{.flavour = "OME-TIFF",
                  .z = image.dimensions[axis_z],
                  .y = image.dimensions[axis_y],
                  .x = image.dimensions[axis_x]};
  Order order{axis_y, axis_x};
  for (int i = 0; i < 3; ++i) {
    const int axis = order[i + 2] = static_cast<int>(axis_names.find(image.order[i]));
    if (image.shape[axis] > 1)
      stack.outer.push_back({image.dimensions.at(axis), image.shape[axis]});
  }
  const Box planes = permute(Box::of(image.shape).with(axis_y, {0, 1}).with(axis_x, {0, 1}), order);

  std::map<Index, std::pair<std::int32_t, Index>> places;  // of each plane: its file and page
  for (const OmePlanes& run : image.planes) {
    const std::int32_t file = files.find(run);
    const Shape position = permute(run.first, order);
    if (intersect(Grid{}.box(position), planes).empty()) {
      fail(ErrorKind::corrupt, "the OME-XML places a plane outside the image.");
    }
    const Index start = planes.offset(position);
    const Index count = std::min({run.count.value_or(planes.size()), planes.size() - start,
                                  std::ssize(files.scans[file].pages) - run.page});
    for (Index i = 0; i < count; ++i) places[start + i] = {file, run.page + i};
  }
  if (std::ssize(places) != planes.size()) {
    fail(ErrorKind::corrupt,
         "the data is truncated: it holds {} of the {} planes that its OME-XML describes.",
         places.size(), planes.size());
  }
  for (const TiffStack& scan : files.scans) stack.files.push_back(scan.files[0]);
  for (const auto& [plane, place] : places) {
    const TiffStack& scan = files.scans[place.first];
    stack.append(scan, scan.pages[place.second], place.first);
  }
  stack.channel_names = image.channel_names;
  if (image.image_count > 1) {
    stack.notes.push_back(fmt::format(
        "the OME-XML describes {} images, and only the first is read.", image.image_count));
  }
  return stack;
}

StoredImage open_ome_companion(const Path& path) {
  return to_image(assemble_from_companion(path));
}

}  // namespace voxmill
