#include "pyramid/losses.h"

#include "base/error.h"
#include "zarr/contents.h"

namespace voxmill {

void refuse_empty_base(const RevisedImage& revised) {
  const std::vector<Dataset>& datasets = revised.image.multiscale.datasets;
  const std::size_t kept = revised.revision.kept;
  const StorePtr store = open_folder_store(revised.image.path);
  if (kept >= datasets.size() || zarr::has_chunks(*store, revised.revision.base.key)) return;
  for (std::size_t k = kept; k < datasets.size(); ++k) {
    if (!zarr::has_chunks(*store, datasets[k].path)) continue;
    fail(ErrorKind::mismatch,
         "{0}: level {1} has no chunks but level {2} has, so the only voxels would be lost. Fetch "
         "level {1}, or {3}. If the image is meant to be empty, remove the chunks of its coarser "
         "levels first.",
         revised.image.path.native(), kept - 1, k,
         revised.key.empty() ? phrase("pass `from_level={}`", k) : "move these labels away");
  }
}

void refuse_foreign_files(const RevisedImage& revised) {
  const StorePtr store = open_folder_store(revised.image.path);
  for (const RevisedLevel& level : revised.revision.levels)
    zarr::refuse_foreign_files(*store, level.dataset.path);
  for (const std::string& path : revised.revision.dropped) zarr::refuse_foreign_files(*store, path);
}

}  // namespace voxmill
