#include "pyramid/write_settings.h"

#include "base/error.h"

namespace voxmill {
namespace {

Json::Object parse_attributes(const std::string& text) {
  Json::Object given;
  try {
    if (!text.empty()) given = Json::parse(text).object("it");
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "the attributes must be a JSON object: {}", error.what());
  }
  for (const auto& [key, value] : given) {
    if (key == "ome" || key == "multiscales" || key == "image-label")
      fail(ErrorKind::invalid_argument,
           "the attribute '{}' is OME-Zarr's own, and cannot be given.", key);
  }
  return given;
}

}  // namespace

WriteSettings::WriteSettings(const WriteOptions& options, std::string_view usual_version)
    : WriteOptions(options),
      compression(zarr::Compression::parse(codec)),
      group_attributes(parse_attributes(attributes)) {
  if (ome_version.empty()) ome_version = usual_version;
  if (ome_version != "0.5" && ome_version != "0.4") {
    fail(ErrorKind::invalid_argument, "OME-Zarr version '{}' is not written. Choose 0.5 or 0.4.",
         ome_version);
  }
  zarr_format = ome_version == "0.5" ? 3 : 2;
  if (separator.empty()) separator = "/";
  if (separator != "/" && separator != ".")
    fail(ErrorKind::invalid_argument, "the separator must be '/' or '.', not '{}'.", separator);
  codec = compression.text();
}

bool chooses_levels(const WriteOptions& options) {
  return options.levels || !options.factors.empty() || !options.shapes.empty() ||
         !options.paths.empty();
}

}  // namespace voxmill
