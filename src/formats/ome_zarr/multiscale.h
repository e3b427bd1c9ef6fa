#pragma once

#include "formats/stored_image.h"
#include "zarr/node.h"

// OME-Zarr's `multiscales` metadata is read in versions 0.1 to 0.6, and written in 0.4 and 0.5.

namespace voxmill {

struct Transform {
  std::vector<double> scale;        ///< The list is empty if no scale is stated.
  std::vector<double> translation;  ///< The list is empty if no translation is stated.
};

struct Dataset {
  std::string path;
  Transform transform;
};

struct Multiscale {
  std::string version;
  /// The letters and units of the axes, which versions before 0.3 lack.
  std::vector<Dimension> axes;
  std::vector<Dataset> datasets;
  Transform common;  ///< This applies after each dataset's own transform. Version 0.6 has none.
  std::string name;
  std::string method;
  bool is_ours = false;  ///< Whether voxmill made the levels.
  /// If voxmill made the levels, those up to this one may be another tool's.
  std::size_t from_level = 0;
  bool has_systems = false;  ///< Whether it is laid out as in version 0.6.

  /// Returns the axes with a dataset's geometry. Its array has `count` dimensions.
  std::vector<Dimension> dimensions(const Dataset& dataset, std::size_t count) const;
};

/// Returns OME's part of a group's attributes: "ome" from version 0.5 on, and all of them before
/// that.
const Json& ome_attributes(const zarr::Node& group);
Json& ome_attributes(zarr::Node& group);

/// Returns the group's first multiscale, or nothing if it is not an image.
std::optional<Multiscale> parse_multiscale(const zarr::Node& group);

/// Turns the path of a member into a key. Throws unless it lies below the group; the error calls
/// the member `what`, such as "level".
std::string parse_key(const Json& path, std::string_view what);

/// Makes an entry of `datasets`.
Json dataset_json(const Dataset& dataset);

/// A channel's range, and the part of it that viewers spread from black to full colour.
struct DisplayWindow {
  double min = 0;
  double max = 1;
  double start = 0;
  double end = 1;
};

/// Whether the channels are the red, green and blue of a colour picture. Windows of their own would
/// change its hues.
bool is_colour_picture(const Info& info);

/// Gives the group of a new image its `omero` settings. Those of the input come first, and then
/// `windows`, if there is one for each channel.
void add_display_settings(zarr::Node& group, const Info& info,
                          const std::vector<DisplayWindow>& windows);

zarr::Node make_image_group(std::string_view version, const std::vector<Info>& levels,
                            const std::vector<std::string>& paths, std::string_view name,
                            std::string_view method, const Json& provenance);

/// Returns the letter for a dimension called "Z", "time" or the like, and 0 for other names.
char letter_of_name(std::string_view name);

}  // namespace voxmill
