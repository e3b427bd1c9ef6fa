#include "formats/stored_image.h"

namespace voxmill {

void name_dimensions(std::vector<Dimension>& dimensions) {
  std::string free(axis_names);
  for (const Dimension& dimension : dimensions) std::erase(free, dimension.letter);
  for (std::size_t i = dimensions.size(); i-- > 0;) {
    if (dimensions[i].letter != 0) continue;
    dimensions[i].letter = free.back();
    free.pop_back();
  }
}

Order canonical_order(const std::vector<Dimension>& dimensions) {
  const int first = rank - static_cast<int>(dimensions.size());
  Order order{};
  int unused = 0;
  for (int axis = 0; axis < rank; ++axis) {
    const auto found = std::ranges::find(dimensions, axis_names[axis], &Dimension::letter);
    order[axis] =
        found == dimensions.end() ? unused++ : first + static_cast<int>(found - dimensions.begin());
  }
  return order;
}

Info canonical_info(const std::vector<Dimension>& dimensions, const std::vector<Index>& shape) {
  Info info;
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const Dimension& dimension = dimensions[i];
    const std::size_t axis = axis_names.find(dimension.letter);
    info.shape.at(axis) = shape[i];
    info.axes.at(axis) = {true, dimension.scale.value_or(1), dimension.translation,
                          dimension.scale ? dimension.unit : ""};
    if (axis >= axis_z && dimension.scale && (dimension.scale != 1 || !dimension.unit.empty())) {
      info.has_voxel_size = true;
    }
  }
  return info;
}

}  // namespace voxmill
