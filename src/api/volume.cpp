#include "volume/state.h"

#include "output/input_stamps.h"
#include "base/fingerprint.h"
#include "formats/ome_zarr/quantile_stamp.h"

namespace voxmill {

Volume make_volume(Chain chain, std::shared_ptr<const Origin> origin) {
  return Volume(
      std::make_shared<Volume::State>(Volume::State{std::move(chain), std::move(origin)}));
}

Volume made_from(Chain chain, std::vector<Path> files) {
  return make_volume(std::move(chain), std::make_shared<Origin>(Origin{.files = std::move(files)}));
}

Json Volume::State::fingerprint(bool for_jobs) const {
  const Info& info = chain.source_info();
  Json known = Json::Object{{"name", valid_utf8(full_name(origin->path).native())},
                            stamp_files(*origin, for_jobs),
                            {"level", origin->options.level},
                            {"reversed", origin->reversed},
                            {"frames", origin->choices},
                            {"axes", info.letters() + origin->options.axes},
                            {"shape", Json::list(info.shape)},
                            {"dtype", dtype_name(info.dtype)},
                            {"scale", Json::list(info.present(&Axis::scale))},
                            {"translation", Json::list(info.present(&Axis::translation))},
                            {"units", Json::list(info.present(&Axis::unit))},
                            {"steps", chain.describe_steps()}};
  if (!for_jobs && hides_chunks(*origin)) known.member("chunks") = stamp_chunks(chain);
  return known;
}

std::vector<std::int64_t> Volume::shape() const {
  const Info& info = state_->chain.info();
  return info.present(info.shape);
}

DType Volume::dtype() const {
  return state_->chain.info().dtype;
}

std::string Volume::axes() const {
  return state_->chain.info().letters();
}

std::vector<double> Volume::scale() const {
  return state_->chain.info().present(&Axis::scale);
}

std::vector<double> Volume::translation() const {
  return state_->chain.info().present(&Axis::translation);
}

std::vector<std::string> Volume::units() const {
  return state_->chain.info().present(&Axis::unit);
}

std::vector<std::string> Volume::channel_names() const {
  return state_->chain.info().channel_names;
}

std::map<double, double> Volume::stored_quantiles() const {
  const Origin& origin = *state_->origin;
  return origin.quantiles.empty() ? Quantiles() : current_quantiles(origin.zarr_folder);
}

std::vector<std::string> Volume::notes() const {
  return state_->origin->notes;
}

}  // namespace voxmill
