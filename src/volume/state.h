#pragma once

#include "base/error.h"
#include "base/file.h"
#include "formats/ome_zarr/image_statistics.h"
#include "volume/chain.h"
#include "voxmill/volume.h"

namespace voxmill {

/// Where a volume's voxels come from.
struct Origin {
  Path path;                ///< As the user gave it. Empty for memory.
  std::vector<Path> files;  ///< All that must not be overwritten.
  std::vector<std::string> notes;
  Path zarr_folder;     ///< Whose attributes speak of these voxels, if there is one.
  Quantiles quantiles;  ///< As stored there when it was opened. They may be stale.

  // Of an OME-Zarr image, whose labels must be opened and moved alike.
  Path image_folder;
  std::string image_name;
  OpenOptions options;
  bool reversed = false;  ///< In time.

  std::string choices;  ///< Of a scan: a digest of which frames serve for what.
};

Volume make_volume(Chain chain, std::shared_ptr<const Origin> origin);

/// Voxels in memory that were made from these files, and so must not replace them.
Volume made_from(Chain chain, std::vector<Path> files);

struct Volume::State {
  Chain chain;
  std::shared_ptr<const Origin> origin;

  static const State& of(const Volume& volume) { return *volume.state_; }
  const std::string& name() const { return origin->path.native(); }
  /// Changes with the files, the geometry and the steps. Of voxels in memory it knows nothing.
  /// With `for_jobs` it leaves out the chunks of a Zarr input, which each job stamps for itself.
  Json fingerprint(bool for_jobs = false) const;

  /// With the step that `make(info)` returns, unless that is null.
  template <class Make>
  Volume then(const Make& make) const {
    const StepPtr step = naming(name(), [&] { return make(chain.info()); });
    return make_volume(step ? chain.then(step) : chain, origin);
  }
};

inline const Chain& chain_of(const Volume& volume) {
  return Volume::State::of(volume).chain;
}

/// `axes` says which of the five each of the array's is.
Resident view_of(const ArrayView& array, const std::vector<int>& axes);

}  // namespace voxmill
