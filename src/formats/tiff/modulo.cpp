#include "formats/tiff/modulo.h"

#include "base/error.h"
#include "formats/measures.h"

namespace voxmill {
namespace {

constexpr std::array plane_axes{axis_t, axis_c, axis_z};

/// It is the most images that a series of OME-Zarr may have.
constexpr Index most_parts = 100'000;

void append_words(std::string& name, std::string_view words) {
  name += fmt::format("{}{}", name.empty() ? "" : " ", words);
}

}  // namespace

Unfolding::Unfolding(const OmeDocument& document, Index image, bool as_stored) {
  folded_ = document.folded_axes(image);
  if (as_stored) {
    leaves_folded_ =
        std::ranges::any_of(folded_, [](const FoldedAxis& own) { return own.size > 1; });
    folded_ = {};
    return;
  }
  for (const int axis : plane_axes) {
    const FoldedAxis& own = folded_.at(axis);
    if (own.size == 1) continue;
    const Index length = document.shape(image)[axis];
    if (!own.makes_channels()) parts_[axis] = own.size;
    if (length % own.size == 0 && part_count() <= most_parts) continue;
    // Wavelengths that are folded into c are channels as they are.
    if (axis == axis_c && own.makes_channels()) {
      folded_[axis_c] = {};
      continue;
    }
    misfit_ =
        fmt::format("the axis '{}' into {}, {}", own.type, axis_names[axis],
                    length % own.size == 0
                        ? fmt::format("which makes more images than the limit of {}", most_parts)
                        : fmt::format("whose length of {} it does not divide", length));
    folded_ = {};
    parts_ = ones;
  }
}

/// A position in `channels` is the channel's place along the folded axes of t, c and z, after its
/// place along the true c.
std::vector<Channel> Unfolding::unfolded_channels(const std::vector<Channel>& stored,
                                                  const Box& channels, const Shape& first) const {
  std::vector<Channel> all;
  for_each_position(channels, [&](const Shape& at) {
    const Index c = at[0] * folded_[axis_c].size + first[axis_c] + at[1 + axis_c];
    Channel& channel = all.emplace_back(c < std::ssize(stored) ? stored[c] : Channel());
    for (const int axis : plane_axes) {
      const FoldedAxis& own = folded_.at(axis);
      if (own.size == 1 || !own.makes_channels()) continue;
      const std::string label = own.label(at.at(1 + axis));
      const auto wavelength = stated_wavelength(to_real(label), own.unit);
      if (wavelength && own.type == "lambda") channel.emission = wavelength;
      if (axis == axis_c && !channel.name.empty()) continue;
      if (!own.unit.empty()) append_words(channel.name, label + " " + own.unit);
      if (own.unit.empty() && !channel.name.empty()) append_words(channel.name, label);
    }
  });
  return all;
}

void Unfolding::keep_part(TiffStack& stack, const OmeImage& image, Index part) const {
  stack.folded_axis = misfit_;
  if (leaves_folded_) {
    stack.notes.push_back(make_note("left_folded",
                                    "with `axes=` the planes are read as they are stored, so a "
                                    "further axis stays folded into t, c or z."));
  }
  if (std::ranges::all_of(folded_, [](const FoldedAxis& own) { return own.size == 1; })) return;
  if (image.shape[axis_c] % folded_[axis_c].size != 0) {
    stack.folded_axis =
        fmt::format("the axis '{}' into the samples of its pixels", folded_[axis_c].type);
    return;
  }
  const Shape first = first_plane(part);
  Shape lengths = ones;
  Shape strides{};
  Index stride = std::ssize(stack.pages);
  Box channels = Box::of(ones);
  for (const char letter : image.order) {
    const std::size_t axis = axis_names.find(letter);
    const FoldedAxis& own = folded_.at(axis);
    strides.at(axis) = stride /= image.shape.at(axis);
    lengths.at(axis) = image.shape.at(axis) / own.size;
    if (own.makes_channels()) channels.end.at(1 + axis) = own.size;
    if (parts_.at(axis) > 1) append_words(stack.name, own.type + " " + own.label(first.at(axis)));
  }
  channels.end[0] = lengths[axis_c];
  lengths[axis_c] = channels.size();

  std::vector<TiffPage> pages;
  for_each_position(Box::of(lengths), [&](Shape at) {
    const Shape within = channels.position(at[axis_c]);
    at[axis_c] = within[0];
    Index page = 0;
    for (const int axis : plane_axes)
      page +=
          (at[axis] * folded_.at(axis).size + first[axis] + within.at(1 + axis)) * strides[axis];
    pages.push_back(stack.pages[page]);
  });
  stack.pages = std::move(pages);
  stack.channels = unfolded_channels(stack.channels, channels, first);
  stack.outer.clear();
  for (const int axis : plane_axes) {
    if (lengths[axis] > 1) stack.outer.push_back({image.dimensions.at(axis), lengths[axis]});
  }
}

}  // namespace voxmill
