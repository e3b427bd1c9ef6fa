#include "formats/hdf5/axis_attributes.h"

#include "base/error.h"
#include "formats/measures.h"
#include "formats/ome_zarr/multiscale.h"

namespace voxmill {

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
      set_spacing(dimensions[i], tags[i]["resolution"].real(""), tags[i]["unit"].string_or(""));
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
    set_spacing(dimensions[i], sizes[for_each ? i : sizes.size() - 1 - from_end], "micrometer");
  }
}

}  // namespace voxmill
