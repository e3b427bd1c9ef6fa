#include "api/state.h"

namespace voxmill {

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
