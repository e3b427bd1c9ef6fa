#include "formats/choices.h"

#include "base/error.h"

namespace voxmill {

StoredImage choose_image(Index count, std::optional<Index> chosen,
                         std::function<StoredImage(Index)> open) {
  if (chosen && *chosen >= count) {
    fail(ErrorKind::mismatch, "there is no image {}: it holds {}, counted from 0.", *chosen,
         counted(count, "image"));
  }
  StoredImage image = open(chosen.value_or(0));
  if (chosen || count == 1) return image;
  for (Index number = 0; number < count; ++number) image.images.push_back(number);
  image.open_image = std::move(open);
  return image;
}

void require_level(int level, Index count) {
  if (level >= count) {
    fail(ErrorKind::mismatch, "there is no level {}: the image has {}, counted from 0.", level,
         counted(count, "level"));
  }
}

}  // namespace voxmill
