#pragma once

#include "picture/canvas.h"
#include "tasks/preview/views.h"
#include "voxmill/inspect.h"

namespace voxmill::previews {

/// z, y and x in the scene's voxels.
using Position = std::array<double, 3>;

/// The views of a volume, drawn layer by layer.
class Picture {
 public:
  /// Throws for options that do not suit the volume. Sets aside the memory that drawing takes.
  Picture(const Info& info, const PreviewOptions& options, Context& context);

  const Scene& scene() const { return scene_; }

  void draw_channels(const Chain& volume);
  void draw_labels(const Chain& labels);
  // In a slice, these show only what is near it. `mark` returns whether any view does.
  bool mark(const Position& position, const Colour& colour);
  void join(const Position& from, const Position& to, const Colour& colour);

  /// The views side by side, with a scale bar.
  Canvas compose() const;

 private:
  std::optional<Point> point_of(const Position& position, const Orientation& view) const;

  Scene scene_;
  Context& context_;
  std::vector<Canvas> views_;
};

}  // namespace voxmill::previews
