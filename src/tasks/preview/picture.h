#pragma once

#include "picture/canvas.h"
#include "tasks/preview/views.h"
#include "voxmill/inspect.h"

namespace voxmill::previews {

/// A position has z, y and x, in the voxels of the level that was named.
using Position = std::array<double, 3>;

/// The views of a volume, drawn layer by layer.
class Picture {
 public:
  /// Throws for options that do not suit the volume. Sets aside the memory that drawing takes.
  Picture(const Info& info, const PreviewOptions& options, Context& context);

  const Framing& framing() const { return framing_; }

  void draw_channels(const Chain& volume);
  void draw_labels(const Chain& labels);
  // A slice shows only the marks and lines near it. `mark` returns whether any view shows its mark.
  bool mark(const Position& position, const Colour& colour);
  void join(const Position& from, const Position& to, const Colour& colour);

  /// The views side by side, with a scale bar.
  Canvas compose() const;

 private:
  std::optional<Point> point_of(const Position& position, const Orientation& view) const;

  Framing framing_;
  Context& context_;
  std::vector<Canvas> views_;
};

}  // namespace voxmill::previews
