#include <list>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/series.h"
#include "formats/tiff/modulo.h"
#include "formats/tiff/ome_xml.h"
#include "formats/tiff/stack.h"

namespace voxmill {
namespace {

/// The TiffData elements may use each page for at most so many planes, on average.
constexpr Index most_uses_of_page = 16;

/// A document and the files that it describes. Its images share the scans of those.
class OmeSet {
 public:
  /// `own` is the scan of the file that holds the XML, unless that is a companion.
  OmeSet(OmeDocument parsed, Path path, std::optional<TiffStack> own)
      : document(std::move(parsed)),
        xml_path(std::move(path)),
        uuid_(document.uuid()),
        in_tiff_(own.has_value()) {
    if (own) keep("", 0, std::move(*own));
    std::set<std::string> files;
    std::set<std::string> uuids;
    for (Index image = 0; image < document.image_count(); ++image) {
      for (const OmePlanes& planes : document.planes(image)) {
        files.insert(planes.file);
        uuids.insert(planes.uuid);
      }
    }
    one_file_ = files.size() <= 1;
    one_uuid_ = uuids.size() <= 1;
  }

  /// Whether the planes are in the file that holds the XML.
  bool is_own(const OmePlanes& planes) const {
    if (!in_tiff_) return false;
    if (planes.file.empty()) return planes.uuid.empty() || planes.uuid == uuid_ || one_uuid_;
    // A file that was renamed still calls itself by its old name.
    if (!planes.uuid.empty() && !uuid_.empty()) return planes.uuid == uuid_;
    return one_file_ || planes.file == xml_path.filename().native();
  }

  /// Returns a key that is the same for all spellings of a file's name. An empty name means the
  /// file that holds the XML.
  std::string identity(const std::string& name) const {
    if (name.empty()) return "";
    std::error_code ignored;
    return "/" + canonical(xml_path.parent_path() / name, ignored).native();
  }

  /// Returns a scan of the file's pages that begins at `first_page` or includes it.
  const TiffStack& scan(const std::string& name, const std::string& key, Index first_page) {
    for (const auto& [start, known] : scans_[key]) {
      if (start == first_page || (start < first_page && first_page <= known.pages.back().number))
        return known;
    }
    const Path path = name.empty() ? xml_path : xml_path.parent_path() / name;
    if (!is_present(path)) {
      fail(ErrorKind::not_found, "some planes are in {}, which is missing. Restore it.",
           path.native());
    }
    return keep(key, first_page, scan_tiff(path, first_page));
  }

  OmeDocument document;
  Path xml_path;

 private:
  const TiffStack& keep(const std::string& key, Index first_page, TiffStack scanned) {
    scanned.tags.description.clear();  // Each file may repeat the XML of the whole set.
    scanned.tags.description.shrink_to_fit();
    return scans_[key].emplace_back(first_page, std::move(scanned)).second;
  }

  std::string uuid_;
  bool in_tiff_;
  bool one_file_ = true;
  bool one_uuid_ = true;
  std::map<std::string, std::list<std::pair<Index, TiffStack>>> scans_;
};

/// The files of one image, numbered in the order in which its planes name them.
class FileSet {
 public:
  /// If the image is `later` than the first, pages of another format may come before its own.
  FileSet(OmeSet& set, const OmeImage& image, bool later) : set_(set) {
    if (!later) return;
    for (const OmePlanes& planes : image.planes) {
      Index& first = first_pages_.try_emplace(name_of(planes), planes.page).first->second;
      first = std::min(first, planes.page);
    }
  }

  /// Returns the number of the file that holds the planes.
  std::int32_t find(const OmePlanes& planes) {
    if (!set_.is_own(planes) && planes.file.empty())
      fail(ErrorKind::corrupt, "the OME-XML does not name the file of some planes.");
    const std::string name = name_of(planes);
    if (const auto known = by_name_.find(name); known != by_name_.end()) return known->second;
    const std::string key = set_.identity(name);
    const auto [place, added] = by_path_.try_emplace(key, static_cast<std::int32_t>(scans.size()));
    if (added) scans.push_back(&set_.scan(name, key, first_pages_[name]));
    return by_name_[name] = place->second;
  }

  std::vector<const TiffStack*> scans;

 private:
  /// Returns an empty name for the file that holds the XML.
  std::string name_of(const OmePlanes& planes) const {
    return set_.is_own(planes) ? "" : planes.file;
  }

  OmeSet& set_;
  std::map<std::string, Index> first_pages_;
  std::map<std::string, std::int32_t> by_name_;
  std::map<std::string, std::int32_t> by_path_;
};

/// Consecutive planes that are consecutive pages of one file of the set.
struct PlaneRun {
  Index plane = 0;
  Index count = 0;
  std::int32_t file = 0;
  Index page = 0;  ///< The index of the first page among those that were scanned.
};

/// `planes` has the image's t, c and z in the order of its pages.
std::vector<PlaneRun> find_runs(const OmeImage& image, const Box& planes, const Order& order,
                                FileSet& files) {
  std::vector<PlaneRun> runs;
  for (const OmePlanes& stated : image.planes) {
    const std::int32_t file = files.find(stated);
    const Shape position = permute(stated.first, order);
    if (intersect(Grid{}.box(position), planes).empty()) {
      fail(ErrorKind::corrupt, "the OME-XML places a plane outside the image.");
    }
    // OME numbers every page of the file, and the scan has left thumbnails out.
    const std::vector<TiffPage>& pages = files.scans[file]->pages;
    const auto page = std::ranges::lower_bound(pages, stated.page, {}, &TiffPage::number);
    if (page != pages.end() && page->number != stated.page && stated.count == 1) continue;
    const Index start = planes.offset(position);
    const Index count = std::min<Index>(
        {stated.count.value_or(planes.size()), planes.size() - start, pages.end() - page});
    runs.push_back({start, count, file, page - pages.begin()});
  }
  return runs;
}

/// Returns the file and page of each plane. The file is -1 for a plane that was never written.
std::vector<std::pair<std::int32_t, Index>> place_planes(const std::vector<PlaneRun>& runs,
                                                         Index planes, const FileSet& files) {
  Index placed = 0;
  for (const PlaneRun& run : runs) placed += run.count;
  // Some programs fill in for the planes of an aborted run by naming one page again for each.
  Index pages = 0;
  for (const TiffStack* const scan : files.scans) pages += std::ssize(scan->pages);
  if (placed > most_uses_of_page * std::max(pages, std::ssize(runs))) {
    fail(ErrorKind::corrupt, "the OME-XML makes {} planes of {}, and the limit is {} of each.",
         placed, counted(pages, "page"), most_uses_of_page);
  }
  if (placed == 0) {
    fail(ErrorKind::corrupt,
         "the data is truncated: it holds none of the planes that its OME-XML describes.");
  }
  check_missing_planes(placed, planes);
  std::vector<std::pair<std::int32_t, Index>> places(planes, {-1, 0});
  for (const PlaneRun& run : runs) {
    for (Index i = 0; i < run.count; ++i) places[run.plane + i] = {run.file, run.page + i};
  }
  return places;
}

TiffStack assemble_image(OmeSet& set, Index number, const Unfolding& unfolding, Index part) {
  OmeImage image = set.document.image(number, unfolding.first_plane(part), unfolding.time_stride());
  const bool later = number > 0;
  if (image.planes.empty() && later)
    fail(ErrorKind::corrupt, "the OME-XML does not say which pages hold this image.");
  if (image.planes.empty()) image.planes.emplace_back();
  FileSet files(set, image, later);
  const std::int32_t first = files.find(image.planes[0]);
  const PageFormat format = files.scans[first]->format;
  if (image.shape[axis_x] != format.width || image.shape[axis_y] != format.height) {
    fail(ErrorKind::corrupt, "the OME-XML describes planes of {} x {}, but the pages are {}.",
         image.shape[axis_y], image.shape[axis_x], format.describe());
  }
  // SizeC counts the samples too.
  if (image.shape[axis_c] % format.samples == 0) image.shape[axis_c] /= format.samples;

  TiffStack stack{.metadata_file = set.xml_path,
                  .format = format,
                  .tags = files.scans[first]->tags,
                  .dialect_name = "OME-TIFF",
                  .may_have_levels = true,
                  .t = image.dimensions[axis_t],
                  .z = image.dimensions[axis_z],
                  .y = image.dimensions[axis_y],
                  .x = image.dimensions[axis_x],
                  .channels = image.channels,
                  .acquired = image.acquired,
                  .name = image.name};
  Order order{axis_y, axis_x};
  for (int i = 0; i < 3; ++i) {
    const int axis = order[i + 2] = static_cast<int>(axis_names.find(image.order[i]));
    if (image.shape[axis] > 1)
      stack.outer.push_back({image.dimensions.at(axis), image.shape[axis]});
  }
  const Box planes = permute(Box::of(image.shape).with(axis_y, {0, 1}).with(axis_x, {0, 1}), order);

  const auto places = place_planes(find_runs(image, planes, order, files), planes.size(), files);
  for (const TiffStack* const scan : files.scans) stack.files.push_back(scan->files[0]);
  if (std::ranges::count(stack.files, set.xml_path) > 0) stack.metadata_file.clear();
  stack.files_from_metadata = stack.files.size() > 1;
  for (const auto& [file, page] : places) {
    if (file < 0) {
      stack.pages.push_back(missing_page);
    } else {
      stack.append(*files.scans[file], files.scans[file]->pages[page], file);
    }
  }
  unfolding.keep_part(stack, image, part);
  return stack;
}

/// Gives the parts of all images of a set the numbers that users choose them by.
class PartNumbers {
 public:
  PartNumbers(std::shared_ptr<OmeSet> set, bool as_stored)
      : set_(std::move(set)), as_stored_(as_stored) {
    for (Index image = 0; image < set_->document.image_count(); ++image) {
      firsts_.push_back(firsts_.back() + Unfolding(set_->document, image, as_stored).part_count());
      check_plane_count(firsts_.back());
    }
  }

  std::vector<Index> numbers_of(const std::vector<Index>& images) const {
    std::vector<Index> numbers;
    for (const Index image : images) {
      for (Index number = firsts_[image]; number < firsts_[image + 1]; ++number)
        numbers.push_back(number);
    }
    return numbers;
  }

  TiffStack operator()(Index number) const {
    if (number >= firsts_.back() && firsts_.size() > 1) {
      fail(ErrorKind::mismatch, "there is no image {}: the OME-XML describes {}, counted from 0.",
           number, counted(firsts_.back(), "image"));
    }
    const Index image = std::ranges::upper_bound(firsts_, number) - firsts_.begin() - 1;
    return assemble_image(*set_, image, Unfolding(set_->document, image, as_stored_),
                          number - firsts_[image]);
  }

 private:
  std::shared_ptr<OmeSet> set_;
  bool as_stored_;
  std::vector<Index> firsts_{0};  ///< The number of each image's first part, and then their count.
};

/// The files that the user has named. An empty list means all that the document describes.
struct NamedFiles {
  std::span<const Path> paths;
  std::string uuid;  ///< The UUID of the first file.
};

/// Returns the numbers of the images that have planes in the named files. Sets `covers` if each
/// file has some.
std::vector<Index> find_held_images(const OmeSet& set, const NamedFiles& named, bool& covers) {
  std::set<std::string> others;
  for (const Path& path : named.paths) others.insert(path.filename().native());
  const std::string first = named.paths.empty() ? "" : named.paths[0].filename().native();
  others.erase(first);
  const bool first_has_xml = !named.paths.empty() && named.paths[0] == set.xml_path;
  std::set<std::string> unseen = others;
  std::vector<Index> held;
  for (Index image = 0; image < set.document.image_count(); ++image) {
    const std::vector<OmePlanes> all = set.document.planes(image);
    // The first image need not list its planes.
    bool holds = image == 0 && all.empty();
    for (const OmePlanes& planes : all) {
      const std::string name = Path(planes.file).filename().native();
      const bool by_uuid = !planes.uuid.empty() && !named.uuid.empty();
      const bool in_first = first_has_xml ? set.is_own(planes)
                                          : (by_uuid ? planes.uuid == named.uuid : name == first);
      holds = holds || named.paths.empty() || in_first || others.contains(name);
      unseen.erase(name);
    }
    if (holds) held.push_back(image);
  }
  covers = unseen.empty();
  return held;
}

TiffStack assemble_images(const std::shared_ptr<OmeSet>& set, std::optional<Index> chosen,
                          const NamedFiles& named, bool as_stored) {
  const Index count = set->document.image_count();
  const PartNumbers open_part(set, as_stored);
  if (count == 0) return open_part(0);  // This throws.
  bool covers = true;
  const std::vector<Index> held = open_part.numbers_of(
      count == 1 ? std::vector<Index>{0} : find_held_images(*set, named, covers));
  if (held.empty() && !chosen) {
    fail(ErrorKind::mismatch,
         "its OME-XML describes {} images, and names this file for none. Give the file its old "
         "name again.",
         count);
  }
  TiffStack stack = open_part(chosen ? *chosen : held[0]);
  if (!covers && held.size() > 1) {
    fail(ErrorKind::unsupported,
         "it is one of a set with {} images, and other files are not of that set. Name one of the "
         "files.",
         count);
  }
  stack.files_from_metadata =
      stack.files_from_metadata || (count > 1 && covers && named.paths.size() > 1);
  if (chosen) return stack;
  if (held.size() > 1) {
    stack.images = held;
    stack.open_image = open_part;
  } else if (count > 1 && set->document.planes(0).empty()) {
    stack.notes.push_back(
        make_warning("first_image_only",
                     "the OME-XML describes {} images, but not where their pages are, so only the "
                     "first is read.",
                     count));
  }
  return stack;
}

std::shared_ptr<OmeSet> read_companion(const Path& path) {
  const File file = File::open(path);
  if (file.size() > most_xml_bytes) {
    fail(ErrorKind::unsupported, "{}: the OME-XML has {}, and the limit is {}.", path.native(),
         format_bytes(file.size()), format_bytes(most_xml_bytes));
  }
  return naming(path.native(), [&] {
    return std::make_shared<OmeSet>(OmeDocument(file.read_start(most_xml_bytes)), path,
                                    std::nullopt);
  });
}

/// Follows a file's pointer to the one that has the XML.
std::shared_ptr<OmeSet> follow_to_xml(const Path& path) {
  if (!is_present(path)) {
    fail(ErrorKind::not_found, "its OME-XML is in {}, which is missing. Restore it.",
         path.native());
  }
  if (!has_tiff_signature(File::open(path).read_start(4))) return read_companion(path);
  TiffStack master = scan_tiff(path);
  OmeDocument document(master.tags.description);
  if (!document.metadata_file().empty())
    fail(ErrorKind::corrupt, "its OME-XML should be in {}, which only points on.", path.native());
  return std::make_shared<OmeSet>(std::move(document), path, std::move(master));
}

}  // namespace

bool is_ome_xml(std::string_view text) {
  const std::string_view start = trim(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  return start.starts_with('<') &&
         (start.find("<OME ") != std::string_view::npos ||
          start.find(":OME ") != std::string_view::npos || start.ends_with("OME>"));
}

TiffStack assemble_ome_tiff(TiffStack scanned, std::optional<Index> chosen,
                            std::span<const Path> series, bool as_stored) {
  const Path path = scanned.files[0];
  OmeDocument document(scanned.tags.description);
  const NamedFiles named{series.empty() ? std::span(&path, 1) : series, document.uuid()};
  const std::string elsewhere = document.metadata_file();
  const auto set = elsewhere.empty()
                       ? std::make_shared<OmeSet>(std::move(document), path, std::move(scanned))
                       : follow_to_xml(path.parent_path() / elsewhere);
  return assemble_images(set, chosen, named, as_stored);
}

StoredImage open_ome_companion(const OpenRequest& request) {
  return to_image(assemble_images(read_companion(request.path), request.image, {},
                                  !request.options.axes.empty()),
                  request.options.level);
}

}  // namespace voxmill
