#pragma once

#include "formats/stored_image.h"
#include "hdf5/object.h"

// Imaris and BigDataViewer store one dataset of z, y and x for each time and channel. Such a
// dataset is called a view.

namespace voxmill {

/// This limit holds for the views of an image, and for the members of a group that lists them.
inline constexpr Index most_views = Index{1} << 18;

/// A dataset without the padding at its far ends. Its bits are read as `dtype`.
struct StoredView {
  SourcePtr source;  ///< It is null if the view is missing.
  Shape shape = ones;
  DType dtype = DType::uint8;
  std::string details;  ///< The chunks and filters, as users see them.
  std::vector<Path> files;
  std::string path;
};

/// Throws unless the object is a dataset of three dimensions.
StoredView open_view(const hdf5::Object& dataset);

/// Makes an image of views that are in C order over times and channels. Missing ones become gaps.
/// Its dimensions are t and c, where there are several, and z, y and x; none has a scale yet.
StoredImage stack_views(std::string_view format, std::vector<StoredView> views, Index channels);

/// Returns the member at the end of `steps`, if each of them exists.
std::optional<hdf5::Object> find_member(hdf5::Object object,
                                        std::initializer_list<std::string_view> steps);

/// Returns the number that follows the prefix in a name, if that is all that follows.
std::optional<Index> number_after(std::string_view prefix, std::string_view name);

/// Returns the numbers of those members whose names are the prefix and a number, in order.
std::vector<Index> numbered_members(const hdf5::Object& group, std::string_view prefix);

/// Throws if an image has more views than the limit.
void check_view_count(Index times, Index channels);

}  // namespace voxmill
