// This is the only file that uses pocketfft. Its threads and its cache of plans are turned off,
// since they would not survive a fork.

#include "base/fourier.h"

#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 0
#include <gemmi/third_party/pocketfft_hdronly.h>

namespace voxmill {
namespace {

/// Calls `work(first, count)` for pieces of a length. Without threads there is only one piece.
void in_pieces(Index length, const Loop& loop, const std::function<void(Index, Index)>& work) {
  constexpr Index piece = 4;
  if (!loop) {
    work(0, length);
    return;
  }
  loop(ceil_div(length, piece),
       [&](Index i) { work(i * piece, std::min(piece, length - i * piece)); });
}

pocketfft::shape_t lengths(Index z, Index y, Index x) {
  return {static_cast<std::size_t>(z), static_cast<std::size_t>(y), static_cast<std::size_t>(x)};
}

}  // namespace

Index smooth_length(Index length) {
  for (length = std::max<Index>(length, 1);; ++length) {
    Index rest = length;
    for (const int factor : {2, 3, 5}) {
      while (rest % factor == 0) rest /= factor;
    }
    if (rest == 1) return length;
  }
}

template <class T>
Fourier<T>::Fourier(const Shape& shape)
    : shape_(shape), half_(shape[axis_x] / 2 + 1), values_(shape[axis_z] * shape[axis_y] * half_) {}

template <class T>
void Fourier<T>::load(const View& from) {
  const View source = from.moved_to({});
  const Index width = from.box.extent(axis_x);
  for_each_position(source.box.with(axis_x, {0, 1}), [&](const Shape& at) {
    const auto* const in = reinterpret_cast<const double*>(source.at(at));
    std::transform(in, in + width, row(at[axis_z], at[axis_y]),
                   [](double value) { return static_cast<T>(value); });
  });
}

template <class T>
void Fourier<T>::store(const View& to) {
  const View target = to.moved_to({});
  for_each_position(target.box.with(axis_x, {0, 1}), [&](const Shape& at) {
    std::copy_n(row(at[axis_z], at[axis_y]), to.box.extent(axis_x),
                reinterpret_cast<double*>(target.at(at)));
  });
}

template <class T>
void Fourier<T>::transform_planes(bool forward, const Loop& loop) {
  const Index height = shape_[axis_y];
  constexpr Index size = sizeof(std::complex<T>);
  const pocketfft::stride_t complex{height * half_ * size, half_ * size, size};
  const pocketfft::stride_t real{complex[0], complex[1], size / 2};
  in_pieces(shape_[axis_z], loop, [&](Index first, Index count) {
    std::complex<T>* const data = &values_[first * height * half_];
    const auto whole = lengths(count, height, shape_[axis_x]);
    // Each row is copied before its result is written, so it may lie in the same place.
    if (forward) pocketfft::r2c(whole, real, complex, 2, true, row(first, 0), data, T{1});
    pocketfft::c2c(lengths(count, height, half_), complex, complex, {1}, forward, data, data, T{1});
    if (!forward)
      pocketfft::c2r(whole, complex, real, 2, false, data, row(first, 0),
                     T{1} / static_cast<T>(product(shape_)));
  });
}

template <class T>
void Fourier<T>::transform_columns(bool forward, const Loop& loop) {
  if (shape_[axis_z] == 1) return;
  constexpr Index size = sizeof(std::complex<T>);
  const pocketfft::stride_t strides{shape_[axis_y] * half_ * size, half_ * size, size};
  in_pieces(shape_[axis_y], loop, [&](Index first, Index count) {
    std::complex<T>* const data = &values_[first * half_];
    pocketfft::c2c(lengths(shape_[axis_z], count, half_), strides, strides, {0}, forward, data,
                   data, T{1});
  });
}

template <class T>
void Fourier<T>::analyse(const Loop& loop) {
  transform_planes(true, loop);
  transform_columns(true, loop);
}

template <class T>
void Fourier<T>::analyse_rows() {
  constexpr Index size = sizeof(std::complex<T>);
  const pocketfft::stride_t complex{shape_[axis_y] * half_ * size, half_ * size, size};
  pocketfft::r2c(lengths(shape_[axis_z], shape_[axis_y], shape_[axis_x]),
                 {complex[0], complex[1], size / 2}, complex, 2, true, row(0, 0), values_.data(),
                 T{1});
}

template <class T>
void Fourier<T>::synthesise(const Loop& loop) {
  transform_columns(false, loop);
  transform_planes(false, loop);
}

template <class T>
Convolution<T>::Convolution(const View& kernel) : shape_(kernel.box.shape()) {
  Fourier<double> work(shape_);
  work.load(kernel);
  work.analyse();
  response_.reserve(work.spectrum().size());
  for (const std::complex<double>& value : work.spectrum())
    response_.push_back(static_cast<T>(value.real()));
}

template <class T>
Convolution<T>::Convolution(const Shape& shape,
                            const std::function<double(const Frequency&)>& response)
    : shape_(shape) {
  Fourier<T>(shape).for_each_frequency([&](const Frequency& k, std::complex<T>& /*value*/) {
    response_.push_back(static_cast<T>(response(k)));
  });
}

template <class T>
void Convolution<T>::apply(Fourier<T>& voxels, const Loop& loop) const {
  voxels.analyse(loop);
  std::ranges::transform(voxels.spectrum(), response_, voxels.spectrum().begin(),
                         std::multiplies());
  voxels.synthesise(loop);
}

template <class T>
void Convolution<T>::apply(const View& from, const View& to) const {
  Fourier<T> work(shape_);
  work.load(from);
  apply(work);
  work.store(to);
}

template class Fourier<float>;
template class Fourier<double>;
template class Convolution<float>;
template class Convolution<double>;

}  // namespace voxmill
