#include "formats/tiff/ome_xml.h"

#include <map>
#include <pugixml.hpp>

#include "base/error.h"
#include "formats/measures.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr std::string_view capitals = "TCZYX";
constexpr Index most_depth = 256;

/// Returns the position after the next `end`, or the end of the text.
std::size_t after(std::string_view xml, std::size_t at, std::string_view end) {
  const std::size_t found = xml.find(end, at);
  return found == std::string_view::npos ? xml.size() : found + end.size();
}

/// This check comes before parsing, as the parser's nodes take twenty times the bytes of the
/// shortest tags.
void check_depth(std::string_view xml) {
  // The text is UTF-16 or UTF-32.
  if (xml.substr(0, 4).find('\0') != std::string_view::npos) return;
  Index depth = 0;
  for (std::size_t at = 0; (at = after(xml, at, "<")) < xml.size();) {
    const std::string_view rest = xml.substr(at);
    if (rest.starts_with("!--")) {
      at = after(xml, at, "-->");
    } else if (rest.starts_with("![CDATA[")) {
      at = after(xml, at, "]]>");
    } else if (rest[0] == '?') {
      at = after(xml, at, "?>");
    } else if (rest[0] == '/') {
      depth = std::max<Index>(depth - 1, 0);
    } else if (rest[0] != '!') {
      while (at < xml.size() && xml[at] != '>')
        at = xml[at] == '"' || xml[at] == '\'' ? after(xml, at + 1, xml.substr(at, 1)) : at + 1;
      if (xml[at - 1] != '/' && ++depth > most_depth)
        fail(ErrorKind::corrupt, "the OME-XML is nested deeper than the limit of {}.", most_depth);
    }
  }
}

/// Returns the children with this name, whatever the prefix of their namespace.
std::vector<pugi::xml_node> children(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& child : parent.children()) {
    const std::string_view full = child.name();
    if (full.substr(full.find(':') + 1) == name) found.push_back(child);
  }
  return found;
}

pugi::xml_node first_child(const pugi::xml_node& parent, std::string_view name) {
  const auto found = children(parent, name);
  return found.empty() ? pugi::xml_node() : found[0];
}

std::string_view text(const pugi::xml_node& node, const std::string& name,
                      const char* otherwise = "") {
  return trim(node.attribute(name.c_str()).as_string(otherwise));
}

std::optional<Index> count(const pugi::xml_node& node, const std::string& name) {
  if (text(node, name).empty()) return std::nullopt;
  const auto value = to_integer(text(node, name));
  if (!value || *value < 0 || *value > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorKind::corrupt, "the OME-XML has {}=\"{:.60}\", which is not a count.", name,
         text(node, name));
  }
  return value;
}

std::optional<double> real(const pugi::xml_node& node, const std::string& name) {
  // Software that follows its computer's locale may write decimal commas.
  std::string number(text(node, name));
  std::ranges::replace(number, ',', '.');
  const auto value = to_real(number);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string size_attribute(int axis) {
  return axis == axis_t ? "TimeIncrement" : fmt::format("PhysicalSize{}", capitals[axis]);
}

std::string position_attribute(int axis) {
  return axis == axis_t ? "DeltaT" : fmt::format("Position{}", capitals[axis]);
}

Dimension parse_dimension(const pugi::xml_node& pixels, const pugi::xml_node& first_plane,
                          int axis) {
  Dimension dimension{axis_names[axis]};
  const auto size = axis == axis_c ? std::nullopt : real(pixels, size_attribute(axis));
  if (!size || *size <= 0) return dimension;
  dimension.scale = size;
  const std::string unit = size_attribute(axis) + "Unit";
  dimension.unit =
      (axis == axis_t ? time_unit(text(pixels, unit, "s")) : length_unit(text(pixels, unit, "um")))
          .value_or("");
  // A position with no unit of length is in some stage's own coordinates.
  const std::string position_unit = position_attribute(axis) + "Unit";
  auto ratio = length_ratio(text(first_plane, position_unit), dimension.unit);
  if (axis == axis_t) {
    const auto from = seconds_in(text(first_plane, position_unit, "s"));
    const auto to = seconds_in(dimension.unit);
    if (from && to) ratio = *from / *to;
  }
  const double position =
      real(first_plane, position_attribute(axis)).value_or(0) * ratio.value_or(0);
  if (position != 0 && std::isfinite(position)) dimension.translation = position;
  return dimension;
}

OmePlanes parse_planes(const pugi::xml_node& data) {
  const pugi::xml_node uuid = first_child(data, "UUID");
  OmePlanes planes{{},
                   count(data, "IFD").value_or(0),
                   count(data, "PlaneCount"),
                   std::string(text(uuid, "FileName")),
                   std::string(trim(uuid.child_value()))};
  if (!planes.count) planes.count = count(data, "NumPlanes");
  if (!planes.count && count(data, "IFD")) planes.count = 1;
  for (const int axis : {axis_t, axis_c, axis_z}) {
    planes.first[axis] = count(data, fmt::format("First{}", capitals[axis])).value_or(0);
  }
  return planes;
}

/// OME's colours are red, green, blue and alpha in a signed integer, which some write unsigned.
std::uint32_t stated_colour(const pugi::xml_node& channel) {
  return static_cast<std::uint32_t>(to_integer(text(channel, "Color")).value_or(0)) >> 8U;
}

Channel parse_channel(const pugi::xml_node& channel) {
  const auto wavelength = [&](const std::string& name) {
    return stated_wavelength(real(channel, name), text(channel, name + "Unit", "nm"));
  };
  return {channel.attribute("Name").as_string(), stated_colour(channel),
          wavelength("ExcitationWavelength"), wavelength("EmissionWavelength")};
}

/// Returns the seconds from the start of the acquisition to a plane, if it states them.
std::optional<double> seconds_at(const pugi::xml_node& plane) {
  const auto time = real(plane, "DeltaT");
  const auto unit = seconds_in(text(plane, "DeltaTUnit", "s"));
  return time && unit ? std::optional(*time * *unit) : std::nullopt;
}

/// Its values are a list of labels, or a range that includes its end.
FoldedAxis parse_folded_axis(const pugi::xml_node& along) {
  FoldedAxis axis{.type = valid_utf8(text(along, "Type", "other").substr(0, 60)),
                  .start = real(along, "Start").value_or(0),
                  .step = real(along, "Step").value_or(1),
                  .unit = valid_utf8(text(along, "Unit").substr(0, 60))};
  for (const pugi::xml_node& label : children(along, "Label"))
    axis.labels.push_back(valid_utf8(trim(label.child_value()).substr(0, 60)));
  const double end = real(along, "End").value_or(axis.start);
  const double steps = end == axis.start ? 0 : std::floor((end - axis.start) / axis.step + 1e-6);
  // A range that makes no sense gets a size that divides no axis.
  axis.size = steps >= 0 && steps < 0x1p31 ? static_cast<Index>(steps) + 1 : Index{1} << 32;
  if (!axis.labels.empty()) axis.size = std::ssize(axis.labels);
  return axis;
}

FoldedAxes parse_modulo(const pugi::xml_node& modulo) {
  FoldedAxes folded;
  for (const int axis : {axis_t, axis_c, axis_z})
    folded.at(axis) =
        parse_folded_axis(first_child(modulo, fmt::format("ModuloAlong{}", capitals[axis])));
  return folded;
}

}  // namespace

struct OmeDocument::Tree {
  pugi::xml_document document;
  pugi::xml_node root;
  std::vector<pugi::xml_node> images;
  std::map<std::string_view, FoldedAxes> modulos;  ///< The keys are the annotations' IDs.
};

OmeDocument::OmeDocument(std::string_view xml) {
  check_depth(xml);
  const auto tree = std::make_shared<Tree>();
  const pugi::xml_parse_result parsed = tree->document.load_buffer(xml.data(), xml.size());
  if (parsed.status != pugi::status_ok) {
    fail(ErrorKind::corrupt, "the OME-XML is damaged at byte {}: {}.", parsed.offset,
         parsed.description());
  }
  tree->root = first_child(tree->document, "OME");
  tree->images = children(tree->root, "Image");
  for (const pugi::xml_node& annotation :
       children(first_child(tree->root, "StructuredAnnotations"), "XMLAnnotation")) {
    const pugi::xml_node modulo = first_child(first_child(annotation, "Value"), "Modulo");
    if (!modulo.empty()) tree->modulos[text(annotation, "ID")] = parse_modulo(modulo);
  }
  tree_ = tree;
}

std::string OmeDocument::uuid() const {
  return std::string(text(tree_->root, "UUID"));
}

std::string OmeDocument::metadata_file() const {
  return std::string(text(first_child(tree_->root, "BinaryOnly"), "MetadataFile"));
}

Index OmeDocument::image_count() const {
  return std::ssize(tree_->images);
}

std::vector<OmePlanes> OmeDocument::planes(Index number) const {
  std::vector<OmePlanes> all;
  const pugi::xml_node pixels = first_child(tree_->images.at(number), "Pixels");
  for (const pugi::xml_node& data : children(pixels, "TiffData")) all.push_back(parse_planes(data));
  return all;
}

std::string FoldedAxis::label(Index i) const {
  return labels.empty() ? fmt::format("{:g}", start + step * static_cast<double>(i)) : labels.at(i);
}

Shape OmeDocument::shape(Index number) const {
  const pugi::xml_node pixels = first_child(tree_->images.at(number), "Pixels");
  Shape shape{};
  for (int axis = 0; axis < rank; ++axis)
    shape[axis] =
        std::max<Index>(count(pixels, fmt::format("Size{}", capitals[axis])).value_or(1), 1);
  return shape;
}

FoldedAxes OmeDocument::folded_axes(Index number) const {
  FoldedAxes folded;
  if (tree_->modulos.empty() || number >= image_count()) return folded;
  const pugi::xml_node image = tree_->images[number];
  for (const pugi::xml_node& element : {image, first_child(image, "Pixels")}) {
    for (const pugi::xml_node& reference : children(element, "AnnotationRef")) {
      const auto modulo = tree_->modulos.find(text(reference, "ID"));
      if (modulo == tree_->modulos.end()) continue;
      const Shape lengths = shape(number);
      for (const int axis : {axis_t, axis_c, axis_z}) {
        const FoldedAxis& own = modulo->second.at(axis);
        if (own.size > 1 && lengths[axis] > 1) folded.at(axis) = own;
      }
    }
  }
  return folded;
}

OmeImage OmeDocument::image(Index number, const Shape& first, Index time_stride) const {
  if (image_count() == 0) fail(ErrorKind::corrupt, "the OME-XML describes no image.");
  OmeImage image{.name = valid_utf8(text(tree_->images[number], "Name"))};
  const pugi::xml_node pixels = first_child(tree_->images[number], "Pixels");
  if (pixels.empty()) fail(ErrorKind::corrupt, "the OME-XML describes no image.");

  const std::string order = to_lower(text(pixels, "DimensionOrder", "XYZCT"));
  if (!order.starts_with("xy") || !std::ranges::is_permutation(order, axis_names)) {
    fail(ErrorKind::corrupt, "the OME-XML has the unknown dimension order '{:.60}'.",
         text(pixels, "DimensionOrder"));
  }
  image.order.assign(order.rbegin(), order.rend() - 2);
  image.shape = shape(number);
  check_size(image.shape, 1);
  image.acquired = first_child(tree_->images[number], "AcquisitionDate").child_value();
  pugi::xml_node first_plane;
  pugi::xml_node last_plane;
  Index last_time = first[axis_t];
  for (const pugi::xml_node& plane : children(pixels, "Plane")) {
    if (count(plane, "TheC") != first[axis_c] || count(plane, "TheZ") != first[axis_z]) continue;
    const Index time = count(plane, "TheT").value_or(-1);
    if (time == first[axis_t]) first_plane = plane;
    if (time <= last_time || (time - first[axis_t]) % time_stride != 0 || !seconds_at(plane))
      continue;
    last_plane = plane;
    last_time = time;
  }
  for (int axis = 0; axis < rank; ++axis)
    image.dimensions.at(axis) = parse_dimension(pixels, first_plane, axis);
  const pugi::xml_node stage = first_child(tree_->images[number], "StageLabel");
  for (const int axis : spatial_axes) {
    const std::string letter(1, capitals[axis]);
    if (!real(first_plane, "Position" + letter))
      set_position(image.dimensions.at(axis), real(stage, letter), text(stage, letter + "Unit"));
  }
  const auto began = seconds_at(first_plane);
  const auto ended = seconds_at(last_plane);
  if (Dimension& time = image.dimensions[axis_t]; !time.scale && began && ended) {
    const Index steps = (last_time - first[axis_t]) / time_stride;
    set_spacing(time, (*ended - *began) / static_cast<double>(steps), "s");
  }
  for (const pugi::xml_node& channel : children(pixels, "Channel"))
    image.channels.push_back(parse_channel(channel));
  image.planes = planes(number);
  return image;
}

}  // namespace voxmill
