#include "formats/hdf5/conventions.h"

#include <pugixml.hpp>

#include "base/error.h"
#include "formats/ome_zarr/multiscale.h"
#include "hdf5/dataset.h"
#include "text/unicode.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr std::size_t most_listed_members = 65536;

class ReframedReader final : public Reader {
 public:
  explicit ReframedReader(const Source& stored)
      : stored_(stored.open_reader()), dtype_(stored.layout().dtype) {}

  void read(const View& out, Worker& worker) override {
    View as_stored = out;
    as_stored.dtype = dtype_;
    stored_->read(as_stored, worker);
  }

 private:
  std::unique_ptr<Reader> stored_;
  DType dtype_;
};

/// A source without the padding at its far ends, and with its bits read as another type of the same
/// size.
class ReframedSource final : public Source {
 public:
  ReframedSource(SourcePtr stored, const Shape& shape, DType dtype)
      : Source(reframed(stored->layout(), shape, dtype)), stored_(std::move(stored)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<ReframedReader>(*stored_);
  }

 private:
  static Layout reframed(Layout layout, const Shape& shape, DType dtype) {
    layout.shape = shape;
    layout.dtype = dtype;
    return layout;
  }

  SourcePtr stored_;
};

bool is_numbered(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && to_integer(name.substr(prefix.size())).value_or(-1) >= 0;
}

std::vector<std::string> numbered_members(const hdf5::Object& group, std::string_view prefix) {
  std::vector<std::string> names = group.names(most_listed_members);
  std::erase_if(names, [&](const std::string& name) { return !is_numbered(name, prefix); });
  return names;
}

/// Returns the member at the end of `steps`, if each of them exists.
std::optional<hdf5::Object> find_member(hdf5::Object object,
                                        std::initializer_list<std::string_view> steps) {
  for (const std::string_view step : steps) {
    if (!object.is_group() || !object.has(std::string(step))) return std::nullopt;
    object = object.at(step);
  }
  return object;
}

void set_length(Dimension& dimension, double size, std::string_view unit) {
  if (!(size > 0) || !std::isfinite(size)) return;
  dimension.scale = seven_digits(size);
  dimension.unit = (dimension.letter == 't' ? time_unit(unit) : length_unit(unit)).value_or("");
}

/// ilastik and VIGRA write `axistags`, h5py writes HDF5's own labels, and Fiji `element_size_um`.
void apply_axis_attributes(std::vector<Dimension>& dimensions, const hdf5::Object& dataset) {
  std::vector<std::string> names = dataset.text_list_attribute("DIMENSION_LABELS");
  Json::Array tags;
  if (const std::string text = dataset.text_attribute("axistags"); text.starts_with('{')) {
    tags = naming("its axistags", [&] { return Json::parse(text)["axes"].items(); });
    names.clear();
    for (const Json& tag : tags) names.push_back(tag["key"].string_or(""));
  }
  std::string letters;
  for (const std::string& name : names) letters += letter_of_name(name);
  for (std::size_t i = 0; names.size() == dimensions.size() && i < names.size(); ++i) {
    if (letters[i] == 0 || std::ranges::count(letters, letters[i]) > 1) continue;
    dimensions[i].letter = letters[i];
    if (!tags.empty() && letters[i] != 'c' && tags[i]["resolution"].is_number())
      set_length(dimensions[i], tags[i]["resolution"].real(""), tags[i]["unit"].string_or(""));
  }
  const std::vector<double> sizes = dataset.number_list_attribute("element_size_um");
  if (sizes.empty()) return;
  name_dimensions(dimensions);
  // The attribute has a size for each dimension, or else the sizes of z, y and x.
  const bool has_others = std::ranges::any_of(
      dimensions, [](const Dimension& each) { return each.letter == 't' || each.letter == 'c'; });
  const bool for_each = sizes.size() == dimensions.size() && (sizes.size() > 3 || !has_others);
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const std::size_t from_end = std::string_view("xyz").find(dimensions[i].letter);
    if (from_end == std::string_view::npos || (!for_each && from_end >= sizes.size())) continue;
    set_length(dimensions[i], sizes[for_each ? i : sizes.size() - 1 - from_end], "micrometer");
  }
}

std::vector<double> numbers_in(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view word : split(trim(text), ' '))
    numbers.push_back(to_real(word).value_or(0));
  return numbers;
}

/// `steps` are like t00000, s00, 0 and cells. The voxel size is in the XML file beside it.
void apply_bigdataviewer(StoredImage& image, const hdf5::Object& root,
                         const std::vector<std::string_view>& steps) {
  image.details = "BigDataViewer " + image.details;
  image.dimensions = {{'z'}, {'y'}, {'x'}};
  // BigDataViewer stores unsigned shorts as signed ones, since Java has no others. They are signed
  // only if the setup says so.
  const auto setup = find_member(root, {steps[1]});
  const Source::Layout& layout = image.source->layout();
  if (layout.dtype == DType::int16 && !(setup && setup->text_attribute("dataType") == "int16"))
    image.source = std::make_shared<ReframedSource>(image.source, layout.shape, DType::uint16);

  const Path xml = Path(root.file()).replace_extension(".xml");
  pugi::xml_document document;
  if (!is_file(xml) || File::open(xml).size() > 16 * mebibyte || !document.load_file(xml.c_str()))
    return;
  // Each level has a row of factors, for x, y and z.
  const auto level = static_cast<std::size_t>(to_integer(steps[2]).value_or(0));
  const auto table = find_member(root, {steps[1], "resolutions"});
  const std::vector<double> factors =
      table ? hdf5::read_numbers(*table) : std::vector{1.0, 1.0, 1.0};
  if (level >= factors.size() / 3) return;
  const pugi::xml_node setups =
      document.first_element_by_path("SpimData/SequenceDescription/ViewSetups");
  for (const pugi::xml_node& view : setups.children("ViewSetup")) {
    const pugi::xml_node voxel = view.child("voxelSize");
    const std::vector<double> sizes = numbers_in(voxel.child_value("size"));
    if (to_integer(trim(view.child_value("id"))) != to_integer(steps[1].substr(1)) ||
        sizes.size() != 3)
      continue;
    for (std::size_t i = 0; i < 3; ++i) {
      Dimension& dimension = image.dimensions[2 - i];
      const double factor = factors[3 * level + i];
      set_length(dimension, sizes[i] * factor, voxel.child_value("unit"));
      if (dimension.scale) dimension.translation = sizes[i] * (factor - 1) / 2;
    }
  }
}

/// Imaris stores a text as a list of its characters.
std::string imaris_text(const hdf5::Object& object, const std::string& name) {
  const std::string text = fmt::to_string(fmt::join(object.text_list_attribute(name), ""));
  return decode_text(trim(text));
}

/// `steps` are like DataSet, ResolutionLevel 0, TimePoint 0, Channel 0 and Data.
void apply_imaris(StoredImage& image, const hdf5::Object& root,
                  const std::vector<std::string_view>& steps) {
  image.details = "Imaris " + image.details;
  image.dimensions = {{'z'}, {'y'}, {'x'}};
  const hdf5::Object channel = root.at(fmt::to_string(fmt::join(std::span(steps).first(4), "/")));
  const auto about = find_member(
      root, {fmt::format("DataSetInfo{}", steps[0].substr(std::size("DataSet") - 1)), "Image"});
  // The dataset is padded to whole chunks.
  const Source::Layout& layout = image.source->layout();
  Shape shape = layout.shape;
  for (int i = 0; i < 3; ++i) {
    const char letter = "XYZ"[i];
    auto length = to_integer(imaris_text(channel, fmt::format("ImageSize{}", letter)));
    if (!length && about && steps[1] == "ResolutionLevel 0")
      length = to_integer(imaris_text(*about, std::string(1, letter)));
    if (!length || *length < 1 || *length > shape.at(axis_x - i)) {
      fail(ErrorKind::corrupt, "its Imaris attribute ImageSize{} is missing, or past the data.",
           letter);
    }
    shape.at(axis_x - i) = *length;
    if (!about) continue;
    // The extent runs from the outer face of the first voxel to that of the last.
    const double low = to_real(imaris_text(*about, fmt::format("ExtMin{}", i))).value_or(0);
    const double high = to_real(imaris_text(*about, fmt::format("ExtMax{}", i))).value_or(low);
    const std::string unit = imaris_text(*about, "Unit");
    Dimension& dimension = image.dimensions[2 - i];
    set_length(dimension, (high - low) / static_cast<double>(*length), unit.empty() ? "um" : unit);
    if (dimension.scale) dimension.translation = low + *dimension.scale / 2;
  }
  image.source = std::make_shared<ReframedSource>(image.source, shape, layout.dtype);
}

}  // namespace

std::string find_only_view(const hdf5::Object& root) {
  std::string_view format;
  std::string path;
  bool several = false;
  const auto descend = [&](std::string_view prefix) {
    const std::vector<std::string> names = numbered_members(root.at(path), prefix);
    several = several || names.size() > 1;
    if (!names.empty()) path += "/" + names[0];
    return !names.empty();
  };
  if (find_member(root, {"DataSet", "ResolutionLevel 0"})) {
    format = "Imaris";
    path = "/DataSet/ResolutionLevel 0";
    several = root.has("DataSet1");
    if (!descend("TimePoint ") || !descend("Channel ")) return "";
    path += "/Data";
  } else if (find_member(root, {"s00", "resolutions"}) ||
             find_member(root, {"t00000", "s00", "0", "cells"})) {
    format = "BigDataViewer";
    if (!descend("t") || !descend("s")) return "";
    path += "/0/cells";
  }
  if (several) {
    fail(ErrorKind::unsupported,
         "it is in the format {}, whose channels, times and views are not put together. Name one "
         "after the file, as in '::{}', or export the image from Fiji as OME-TIFF.",
         format, path);
  }
  return path;
}

void apply_hdf5_conventions(StoredImage& image, const hdf5::Object& root, const std::string& path) {
  const std::vector<std::string_view> steps = split(std::string_view(path).substr(1), '/');
  const bool is_stack = image.dimensions.size() == 3;
  if (is_stack && steps.size() == 4 && is_numbered(steps[0], "t") && is_numbered(steps[1], "s") &&
      is_numbered(steps[2], "") && steps[3] == "cells") {
    apply_bigdataviewer(image, root, steps);
  } else if (is_stack && steps.size() == 5 && steps[0].starts_with("DataSet") &&
             is_numbered(steps[1], "ResolutionLevel ") && steps[4] == "Data") {
    apply_imaris(image, root, steps);
  } else {
    apply_axis_attributes(image.dimensions, root.at(path));
  }
}

}  // namespace voxmill
