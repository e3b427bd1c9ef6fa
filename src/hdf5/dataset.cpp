#include "hdf5/dataset.h"

#include "base/error.h"
#include "device/device.h"

namespace voxmill::hdf5 {

Shape to_shape(const std::vector<Index>& lengths) {
  if (std::ssize(lengths) > rank)
    fail(ErrorKind::unsupported, "the dataset has {} dimensions; at most {} are read.",
         lengths.size(), rank);
  Shape shape = ones;
  std::ranges::copy(lengths, shape.end() - std::ssize(lengths));
  check_size(shape, sizeof(Voxel));
  return shape;
}

Dataset open_dataset(const Object& object, Unwritten unwritten) {
  const Storage storage = object.storage();
  return storage.is_virtual ? open_virtual(object, storage, unwritten)
                            : open_stored(object, storage, unwritten);
}

std::vector<double> read_numbers(const Object& object) {
  const SourcePtr source = open_dataset(object, Unwritten::fill).source;
  const Box box = Box::of(source->layout().shape);
  if (box.size() > most_numbers) {
    fail(ErrorKind::mismatch, "{} has {} values, and the limit for a list is {}.", object.path(),
         box.size(), most_numbers);
  }
  source->require(box);
  std::vector<double> numbers(box.size());
  if (numbers.empty()) return numbers;
  Worker worker;
  Scratch::Frame frame(worker.scratch);
  require_real(source->layout().dtype);
  const View stored = frame.take(source->layout().dtype, box);
  read_box(*source, *source->open_reader(), stored, worker);
  cpu_device().convert(
      stored, View::dense(reinterpret_cast<std::byte*>(numbers.data()), DType::float64, box));
  const Storage storage = object.storage();
  const Grid chunks{storage.chunk.empty() ? box.shape() : to_shape(storage.chunk)};
  for_each_position(chunks.cells(box), [&](const Shape& index) {
    const Box chunk = chunks.box(index);
    if (storage.chunk.empty() ? storage.is_written
                              : object.chunk_size({chunk.begin.end() - std::ssize(storage.shape),
                                                   chunk.begin.end()}) > 0)
      return;
    for_each_position(intersect(chunk, box), [&](const Shape& at) {
      numbers[box.offset(at)] = std::numeric_limits<double>::quiet_NaN();
    });
  });
  return numbers;
}

}  // namespace voxmill::hdf5
