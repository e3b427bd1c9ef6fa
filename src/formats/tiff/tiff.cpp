#include "formats/tiff/tiff.h"

#include "formats/tiff/stack.h"
#include "formats/tiff/writing/writer.h"

namespace voxmill {

constinit const Format tiff_format{
    .name = "TIFF",
    .endings = ".tif .tiff .btf .tf8",
    .recognises = [](const Path&, std::string_view start) { return has_tiff_signature(start); },
    .open_file =
        [](const OpenRequest& request) {
          return to_image(
              read_tiff_stack(request.path, request.image, {}, !request.options.axes.empty()),
              request.options.level);
        },
    .open_series = open_tiff_series,
    .inner_name = InnerName::image_number,
    .may_hold_several_images = may_hold_several_images,
    .writer = {.name = "OME-TIFF",
               .endings = ".tif .tiff .btf",
               .may_replace =
                   [](const Path& existing) {
                     return is_file(existing) &&
                            has_tiff_signature(File::open(existing).read_start(4));
                   },
               .dtype_for = ome_tiff_dtype_for}};

constinit const Format ome_companion_format{
    .name = "OME-XML",
    .recognises = [](const Path& file,
                     std::string_view) { return file.native().ends_with(".companion.ome"); },
    .open_file = open_ome_companion,
    .inner_name = InnerName::image_number,
    .may_hold_several_images = [](const Path&) { return true; }};

bool is_tiff(const Path& path) {
  return is_file_of(tiff_format, path);
}

}  // namespace voxmill
