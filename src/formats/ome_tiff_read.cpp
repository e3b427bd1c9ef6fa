#include <map>

#include "base/error.h"
#include "formats/ome_xml.h"
#include "formats/series.h"
#include "formats/tiff.h"
#include "formats/tiff_stack.h"

namespace voxmill {
namespace {

/// How many planes, on average, the TiffData elements may make of a page.
constexpr Index most_placings = 16;

/// The files of a set, each scanned once.
class FileSet {
 public:
  /// A `later` image than the first may follow pages of another format.
  FileSet(Path xml_path, const OmeImage& image, const TiffStack* own, bool later)
      : xml_path_(std::move(xml_path)), image_(image), own_(own) {
    const auto same_file = [&](const OmePlanes& planes) {
      return planes.file == image.planes[0].file;
    };
    single_ = image.one_file && std::ranges::all_of(image.planes, same_file);
    one_uuid_ = image.one_file && std::ranges::all_of(image.planes, [&](const OmePlanes& planes) {
                  return planes.uuid == image.planes[0].uuid;
                });
    if (!later) return;
    for (const OmePlanes& planes : image.planes) {
      Index& first = first_pages_.try_emplace(name_of(planes), planes.page).first->second;
      first = std::min(first, planes.page);
    }
  }

  /// The number of the file that holds the planes.
  std::int32_t find(const OmePlanes& planes) {
    const bool own = own_ != nullptr && is_own(planes);
    if (!own && planes.file.empty())
      fail(ErrorKind::corrupt, "the OME-XML does not name the file of some planes.");
    const std::string name = name_of(planes);
    if (const auto known = by_name_.find(name); known != by_name_.end()) return known->second;
    // One file has many spellings.
    const Path path = xml_path_.parent_path() / name;
    std::error_code ignored;
    const std::string real = own ? "" : "/" + canonical(path, ignored).native();
    const auto [place, added] = by_path_.try_emplace(real, static_cast<std::int32_t>(scans.size()));
    if (const Index first = first_pages_[name]; added)
      scans.push_back(own && first == 0 ? *own_ : scan(own ? xml_path_ : path, first));
    return by_name_[name] = place->second;
  }

  std::vector<TiffStack> scans;

 private:
  bool is_own(const OmePlanes& planes) const {
    if (planes.file.empty()) return planes.uuid.empty() || planes.uuid == image_.uuid || one_uuid_;
    // A file that was renamed still calls itself by its old name.
    return planes.uuid.empty() || image_.uuid.empty() ? single_ : planes.uuid == image_.uuid;
  }

  /// Empty for the file that holds the XML.
  std::string name_of(const OmePlanes& planes) const {
    return own_ != nullptr && is_own(planes) ? "" : planes.file;
  }

  static TiffStack scan(const Path& path, Index first_page) {
    if (!is_present(path)) {
      fail(ErrorKind::not_found, "some planes are in {}, which is missing. Restore it.",
           path.native());
    }
    TiffStack stack = scan_tiff(path, first_page);
    stack.tags.description.clear();  // each file may repeat the XML of all
    stack.tags.description.shrink_to_fit();
    return stack;
  }

  Path xml_path_;
  const OmeImage& image_;
  const TiffStack* own_;
  bool single_;
  bool one_uuid_;
  std::map<std::string, Index> first_pages_;
  std::map<std::string, std::int32_t> by_name_;
  std::map<std::string, std::int32_t> by_path_;
};

/// Consecutive planes that are consecutive pages of one file of the set.
struct Run {
  Index plane = 0;
  Index count = 0;
  std::int32_t file = 0;
  Index page = 0;  ///< Among those that were scanned.
};

/// `planes` has the image's t, c and z in the order of its pages.
std::vector<Run> find_runs(const OmeImage& image, const Box& planes, const Order& order,
                           FileSet& files) {
  std::vector<Run> runs;
  for (const OmePlanes& stated : image.planes) {
    const std::int32_t file = files.find(stated);
    const Shape position = permute(stated.first, order);
    if (intersect(Grid{}.box(position), planes).empty()) {
      fail(ErrorKind::corrupt, "the OME-XML places a plane outside the image.");
    }
    // OME numbers every page of the file, and the scan has left thumbnails out.
    const std::vector<TiffPage>& pages = files.scans[file].pages;
    const auto page = std::ranges::lower_bound(pages, stated.page, {}, &TiffPage::number);
    if (page != pages.end() && page->number != stated.page && stated.count == 1) continue;
    const Index start = planes.offset(position);
    const Index count = std::min<Index>(
        {stated.count.value_or(planes.size()), planes.size() - start, pages.end() - page});
    runs.push_back({start, count, file, page - pages.begin()});
  }
  return runs;
}

/// The file and page of each plane.
std::vector<std::pair<std::int32_t, Index>> place_planes(const std::vector<Run>& runs, Index planes,
                                                         const FileSet& files) {
  const auto fail_truncated = [planes](Index held) {
    fail(ErrorKind::corrupt,
         "the data is truncated: it holds {} of the {} planes that its OME-XML describes.", held,
         planes);
  };
  Index placed = 0;
  for (const Run& run : runs) placed += run.count;
  if (placed < planes) fail_truncated(placed);
  // Some programs fill in for the planes of an aborted run by naming one page again for each.
  Index pages = 0;
  for (const TiffStack& scan : files.scans) pages += std::ssize(scan.pages);
  if (placed > most_placings * std::max(pages, std::ssize(runs))) {
    fail(ErrorKind::corrupt, "the OME-XML makes {} planes of {}, and the limit is {} of each.",
         placed, counted(pages, "page"), most_placings);
  }
  check_plane_count(planes);
  std::vector<std::pair<std::int32_t, Index>> places(planes, {-1, 0});
  for (const Run& run : runs) {
    for (Index i = 0; i < run.count; ++i) places[run.plane + i] = {run.file, run.page + i};
  }
  const Index held =
      std::ranges::count_if(places, [](const auto& place) { return place.first >= 0; });
  if (held < planes) fail_truncated(held);
  return places;
}

TiffStack assemble_from_companion(const Path& path, std::optional<Index> chosen) {
  const File file = File::open(path);
  if (file.size() > most_xml_bytes) {
    fail(ErrorKind::unsupported, "{}: the OME-XML has {}, and the limit is {}.", path.native(),
         format_bytes(file.size()), format_bytes(most_xml_bytes));
  }
  const std::string xml = file.read_start(most_xml_bytes);
  TiffStack stack =
      naming(path.native(), [&] { return assemble_ome_tiff(xml, path, nullptr, chosen); });
  stack.metadata_file = path;
  return stack;
}

/// Follows a file's pointer to the one that has the XML.
TiffStack assemble_from(const Path& path, std::optional<Index> chosen) {
  if (!is_present(path)) {
    fail(ErrorKind::not_found, "its OME-XML is in {}, which is missing. Restore it.",
         path.native());
  }
  if (!has_tiff_signature(File::open(path).read_start(4)))
    return assemble_from_companion(path, chosen);
  const TiffStack master = scan_tiff(path);
  if (!parse_ome_xml(master.tags.description).metadata_file.empty()) {
    fail(ErrorKind::corrupt, "its OME-XML should be in {}, which only points on.", path.native());
  }
  return assemble_ome_tiff(master.tags.description, path, &master, chosen);
}

}  // namespace

bool is_ome_xml(std::string_view text) {
  const std::string_view start = trim(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  return start.starts_with('<') &&
         (start.find("<OME ") != std::string_view::npos ||
          start.find(":OME ") != std::string_view::npos || start.ends_with("OME>"));
}

TiffStack assemble_ome_tiff(std::string_view xml, const Path& xml_path, const TiffStack* scanned,
                            std::optional<Index> chosen) {
  OmeImage image = parse_ome_xml(xml, chosen);
  if (!image.metadata_file.empty() && scanned != nullptr) {
    return assemble_from(xml_path.parent_path() / image.metadata_file, chosen);
  }
  const bool later = chosen.value_or(0) > 0;
  if (image.planes.empty() && later)
    fail(ErrorKind::corrupt, "the OME-XML does not say which pages hold this image.");
  if (image.planes.empty()) image.planes.emplace_back();
  FileSet files(xml_path, image, scanned, later);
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

  const auto places = place_planes(find_runs(image, planes, order, files), planes.size(), files);
  for (const TiffStack& scan : files.scans) stack.files.push_back(scan.files[0]);
  for (const auto& [file, page] : places)
    stack.append(files.scans[file], files.scans[file].pages[page], file);
  stack.channel_names = image.channel_names;
  stack.channel_colours = image.channel_colours;
  if (image.image_count > 1 && !chosen) {
    stack.notes.push_back(
        fmt::format("the OME-XML describes {} images, and only the first is read. To choose one, "
                    "add its number "
                    "to the file's name, from ::0 to ::{}.",
                    image.image_count, image.image_count - 1));
  }
  return stack;
}

StoredImage open_ome_companion(const Path& path, std::optional<Index> chosen) {
  return to_image(assemble_from_companion(path, chosen));
}

}  // namespace voxmill
