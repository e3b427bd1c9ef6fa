#include "api/state.h"

#include "base/fingerprint.h"
#include "store/remote.h"

namespace voxmill {

Volume make_volume(Chain chain, std::shared_ptr<const Origin> origin) {
  return Volume(
      std::make_shared<Volume::State>(Volume::State{std::move(chain), std::move(origin)}));
}

Volume made_from(Chain chain, std::vector<Path> files) {
  return make_volume(std::move(chain), std::make_shared<Origin>(Origin{.files = std::move(files)}));
}

Json Volume::State::fingerprint() const {
  const Info& info = chain.source_info();
  std::vector<Path> files = origin->files;
  if (!origin->path.empty()) files.push_back(origin->path);
  // Other files come and go in a folder of planes, and each plane is listed.
  if (origin->zarr_folder.empty() && origin->image_folder.empty() && files.size() > 2)
    std::erase_if(files, is_folder);
  const Path& path = origin->path;
  const Path& described = origin->image_folder.empty() ? path : origin->image_folder;
  return Json::Object{{"name", valid_utf8(full_name(path).native())},
                      {"files", is_url(path) ? remote_stamp(described) : stamp_of(files)},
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
  return state_->origin->quantiles;
}

std::vector<std::string> Volume::notes() const {
  return state_->origin->notes;
}

}  // namespace voxmill
