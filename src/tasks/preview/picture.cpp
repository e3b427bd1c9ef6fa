#include "tasks/preview/picture.h"

#include <map>

#include "base/error.h"
#include "formats/ome_zarr/multiscale.h"
#include "volume/units.h"

namespace voxmill::previews {
namespace {

constexpr Colour white{1, 1, 1};
constexpr Colour paper{0.16F, 0.16F, 0.16F};
constexpr Index gap = 4;
constexpr double mark_radius = 5;
constexpr Index most_channels = 8;

Framing make_framing(const Info& info, const PreviewOptions& options) {
  require_real(info.dtype);
  if (product(info.shape) == 0) fail(ErrorKind::mismatch, "the volume has no voxels to show.");
  if (options.size < 16 || options.size > 8192)
    fail(ErrorKind::invalid_argument, "the size must be from 16 to 8192 pixels, not {}.",
         options.size);
  Framing framing{info, options.projection};
  framing.at[axis_t] = options.time;
  std::vector<int> axes = info.present_axes();
  std::erase_if(axes, [](int axis) { return axis < axis_z; });
  if (!options.at.empty() && options.at.size() != axes.size())
    fail(ErrorKind::mismatch, "the place of the slices needs {} values, but has {}.", axes.size(),
         options.at.size());
  for (std::size_t i = 0; i < axes.size(); ++i)
    framing.at.at(axes[i]) = options.at.empty() ? info.shape.at(axes[i]) / 2 : options.at[i];
  std::array<double, rank> lengths = info.comparable_scales();
  // Planes that are no known distance apart are drawn as deep as a pixel is wide.
  if (info.projections || info.axes[axis_z].unit.empty() != info.axes[axis_x].unit.empty())
    lengths[axis_z] = lengths[axis_x];
  double longest = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (framing.at[axis] < 0 || framing.at[axis] >= info.shape[axis]) {
      fail(ErrorKind::mismatch, "there is no {} = {}: that axis has {}, counted from 0.",
           axis_names[axis], framing.at[axis], info.shape[axis]);
    }
    lengths[axis] *= static_cast<double>(info.shape[axis]);
    if (axis > axis_z || (axis == axis_z && info.shape[axis] > 1))
      longest = std::max(longest, lengths[axis]);
  }
  for (const int axis : spatial_axes)
    framing.pixels[axis] =
        std::llround(std::clamp<double>(options.size * lengths[axis] / longest, 1, options.size));
  if (framing.view_count() == 1) framing.pixels[axis_z] = 1;
  return framing;
}

Colour channel_colour(std::uint32_t rgb) {
  return {static_cast<float>(rgb >> 16 & 255) / 255, static_cast<float>(rgb >> 8 & 255) / 255,
          static_cast<float>(rgb & 255) / 255};
}

/// Slices take the stored display window, unless it is just the whole range or would show nothing.
std::pair<double, double> choose_window(const Json& stored,
                                        const std::vector<std::vector<double>>& views,
                                        bool projection, bool alone) {
  std::vector<double> values;
  for (const auto& view : views)
    std::ranges::copy_if(view, std::back_inserter(values),
                         [](double v) { return std::isfinite(v); });
  if (values.empty()) return {0, 1};
  const auto at = [&](double q) {
    const auto place =
        values.begin() + static_cast<Index>(q * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, place);
    return *place;
  };
  const std::pair usual{at(0.001), at(0.999)};
  const std::pair all{at(0), at(1)};
  if (!projection && stored["start"].is_number() && stored["end"].is_number()) {
    const std::pair own{stored["start"].real(""), stored["end"].real("")};
    const bool whole = stored["end"] == stored["max"] && stored["start"] == stored["min"];
    if (own.first < own.second && own.second > all.first && own.first < all.second &&
        !(whole && all.second - own.first < (own.second - own.first) / 4))
      return own;
  }
  if (usual.first < usual.second) return usual;
  if (all.first < all.second) return all;
  // A constant would only tint the other channels.
  if (!alone) return {all.first, std::numeric_limits<double>::infinity()};
  return {std::min(all.first - 1, 0.0), all.first == 0 ? 1 : all.first};
}

std::map<double, Colour> stated_colours(const Json& image_label) {
  std::map<double, Colour> colours;
  for (const Json& entry : image_label["colors"].items()) {
    const Json::Array& rgba = entry["rgba"].items();
    if (!entry["label-value"].is_number() || rgba.size() < 3 ||
        !std::ranges::all_of(rgba, &Json::is_number))
      continue;
    Colour& colour = colours[entry["label-value"].real("")];
    for (int part = 0; part < 3; ++part)
      colour.at(part) = static_cast<float>(std::clamp(rgba[part].real("") / 255, 0.0, 1.0));
  }
  // One colour for all would not tell neighbours apart.
  const auto is_first = [&](const auto& entry) { return entry.second == colours.begin()->second; };
  if (colours.size() > 1 && std::ranges::all_of(colours, is_first)) colours.clear();
  return colours;
}

/// A scale bar is 1, 2 or 5 times a power of ten long, and at most `most` voxels of x. Returns its
/// length in voxels, and its text.
std::pair<double, std::string> choose_bar(const Axis& x, double most) {
  const auto to_angstroms = length_ratio(x.unit, "angstrom");
  const double voxel = to_angstroms ? std::abs(x.scale) * *to_angstroms : 1;
  const double power = std::pow(10.0, std::floor(std::log10(most * voxel)));
  const double digit = most * voxel / power;
  const double length = power * (digit >= 5 ? 5 : digit >= 2 ? 2 : 1);
  if (!to_angstroms) return {length, fmt::format("{:.12g} px", length)};
  std::pair<double, std::string_view> unit{1, "A"};
  for (const auto& larger :
       std::array<decltype(unit), 4>{{{10, "nm"}, {1e4, "um"}, {1e7, "mm"}, {1e10, "m"}}}) {
    if (length >= larger.first * 0.999) unit = larger;
  }
  return {length / voxel, fmt::format("{:.6g} {}", length / unit.first, unit.second)};
}

}  // namespace

Picture::Picture(const Info& info, const PreviewOptions& options, Context& context)
    : framing_(make_framing(info, options)), context_(context) {
  // Each pixel holds its colour twice, its value twice, and voxels of a grid that may be 1.5 times
  // as fine.
  constexpr Index bytes_per_pixel = 2 * sizeof(Colour) + 5 * sizeof(double);
  for (const Orientation& view : std::span(orientations).first(framing_.view_count())) {
    const Index bytes = framing_.pixels[view.across] * framing_.pixels[view.down] * bytes_per_pixel;
    context.reserve(bytes);
    if (context.baseline() < context.memory())
      views_.emplace_back(framing_.pixels[view.across], framing_.pixels[view.down]);
  }
  if (context.baseline() >= context.memory()) {
    fail({ErrorKind::memory, "picture_too_large"},
         "a memory budget of {} is too small: the picture alone needs {}. Allow more, or lower "
         "`size=`.",
         format_bytes(context.memory()), format_bytes(context.baseline()));
  }
}

void Picture::draw_channels(const Chain& volume) {
  const Index count = volume.info().shape[axis_c];
  const Json::Array& stored = volume.info().omero["channels"].items();
  const auto is_active = [](const Json& channel) { return channel["active"] != Json(false); };
  const bool all = std::ranges::none_of(stored, is_active);
  for (Index c = 0, drawn = 0; c < count; ++c) {
    const Json channel = stored.empty() ? Json() : stored[c];
    if ((!all && !is_active(channel)) || (c == 3 && is_colour_picture(volume.info()))) continue;
    if (drawn++ == most_channels) {
      context_.warn("channels_left_out", "of {} channels, the first {} are shown.", count,
                    most_channels);
      return;
    }
    const auto values = read_views(volume, c, framing_, context_);
    const auto [low, high] =
        is_colour_picture(volume.info()) && volume.info().dtype == DType::uint8
            ? std::pair(0.0, 255.0)
            : choose_window(channel["window"], values, framing_.projection, count == 1);
    const Colour colour = channel_colour(volume.info().shown_colour(c));
    for (std::size_t v = 0; v < views_.size(); ++v) {
      const Index width = views_[v].width();
      for (Index i = 0; i < std::ssize(values[v]); ++i) {
        const double strength = (values[v][i] - low) / (high - low);
        if (strength > 0) views_[v].add(i % width, i / width, colour, std::min(strength, 1.0));
      }
    }
  }
}

void Picture::draw_labels(const Chain& labels) {
  const std::map<double, Colour> stated = stated_colours(labels.info().image_label);
  const auto values = read_views(labels, 0, framing_, context_);
  for (std::size_t v = 0; v < views_.size(); ++v) {
    const std::vector<double>& ids = values[v];
    const Index width = views_[v].width();
    for (Index i = 0; i < std::ssize(ids); ++i) {
      if (ids[i] == 0 || !std::isfinite(ids[i])) continue;
      const Index x = i % width;
      const auto differs = [&](Index other) {
        return other >= 0 && other < std::ssize(ids) && ids[other] != ids[i];
      };
      const bool edge = (x > 0 && differs(i - 1)) || (x + 1 < width && differs(i + 1)) ||
                        differs(i - width) || differs(i + width);
      const auto found = stated.find(ids[i]);
      const Colour colour = found != stated.end()
                                ? found->second
                                : colour_of(cast_voxel<std::uint64_t>(std::abs(ids[i])));
      views_[v].blend(x, i / width, colour, edge ? 1 : framing_.info.label ? 0.7 : 0.15);
    }
  }
}

std::optional<Point> Picture::point_of(const Position& position, const Orientation& view) const {
  const auto pixel = [&](int axis) { return framing_.pixel_at(axis, position.at(axis - axis_z)); };
  const auto plane = static_cast<double>(framing_.at[view.along]);
  const bool near =
      std::abs(position.at(view.along - axis_z) - plane) <= 1 ||
      std::abs(pixel(view.along) - framing_.pixel_at(view.along, plane)) <= 2 * mark_radius;
  if (!near && !framing_.projection && views_.size() > 1) return std::nullopt;
  return Point{pixel(view.across), pixel(view.down)};
}

bool Picture::mark(const Position& position, const Colour& colour) {
  bool shown = false;
  for (std::size_t v = 0; v < views_.size(); ++v) {
    if (const auto point = point_of(position, orientations.at(v))) {
      views_[v].ring(*point, mark_radius, colour);
      shown = true;
    }
  }
  return shown;
}

void Picture::join(const Position& from, const Position& to, const Colour& colour) {
  for (std::size_t v = 0; v < views_.size(); ++v) {
    const auto first = point_of(from, orientations.at(v));
    const auto second = point_of(to, orientations.at(v));
    if (first && second) views_[v].line(*first, *second, colour, 0.8);
  }
}

Canvas Picture::compose() const {
  const Shape& pixels = framing_.pixels;
  const Index depth = views_.size() > 1 ? gap + pixels[axis_z] : 0;
  const double voxels_per_pixel = framing_.index_at(axis_x, 1) - framing_.index_at(axis_x, 0);
  const auto span = static_cast<double>(std::max({pixels[axis_x], pixels[axis_y], pixels[axis_z]}));
  const auto [voxels, text] = choose_bar(framing_.info.axes[axis_x], span / 4 * voxels_per_pixel);
  const Index bar = std::llround(voxels / voxels_per_pixel);
  const Index top = pixels[axis_y] + depth + 2 * gap;
  Canvas canvas(
      std::max(pixels[axis_x] + depth, bar + 6 * gap + std::ssize(text) * Canvas::letter_width),
      top + Canvas::letter_height + gap, paper);
  for (std::size_t v = 0; v < views_.size(); ++v) {
    const Orientation& view = orientations.at(v);
    const Index x = view.across == axis_z ? pixels[axis_x] + gap : 0;
    const Index y = view.down == axis_z ? pixels[axis_y] + gap : 0;
    canvas.paste(views_[v], x, y);
    const std::string name{axis_names[view.across], axis_names[view.down]};
    if (views_.size() > 1 &&
        std::min(views_[v].width(), views_[v].height()) > 3 * Canvas::letter_width)
      canvas.text(x + gap, y, name, {0.7F, 0.7F, 0.7F});
  }
  canvas.fill({2 * gap, 2 * gap + bar}, {top + 5, top + 10}, white);
  canvas.text(bar + 4 * gap, top, text, white);
  return canvas;
}

}  // namespace voxmill::previews
