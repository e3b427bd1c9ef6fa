#include "hdf5/new_file.h"

#include <utility>

#include "base/error.h"
#include "hdf5/library.h"

namespace voxmill::hdf5 {
namespace {

template <class T>
T written(T result) {
  if (result < 0) fail(ErrorKind::io, "HDF5 cannot write it: {}.", last_error());
  return result;
}

hid_t type_to_store(DType dtype) {
  const std::array<std::pair<DType, hid_t>, 10> types{{{DType::uint8, H5T_NATIVE_UINT8},
                                                       {DType::int8, H5T_NATIVE_INT8},
                                                       {DType::uint16, H5T_NATIVE_UINT16},
                                                       {DType::int16, H5T_NATIVE_INT16},
                                                       {DType::uint32, H5T_NATIVE_UINT32},
                                                       {DType::int32, H5T_NATIVE_INT32},
                                                       {DType::uint64, H5T_NATIVE_UINT64},
                                                       {DType::int64, H5T_NATIVE_INT64},
                                                       {DType::float32, H5T_NATIVE_FLOAT},
                                                       {DType::float64, H5T_NATIVE_DOUBLE}}};
  for (const auto& [own, type] : types) {
    if (own == dtype) return type;
  }
  fail(ErrorKind::unsupported, "{} is not written to HDF5.", dtype_name(dtype));
}

/// Makes the type of a text of any length, as h5py writes it.
hid_t make_text_type() {
  const hid_t type = written(H5Tcopy(H5T_C_S1));
  written(H5Tset_size(type, H5T_VARIABLE));
  written(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

/// An empty shape makes a single value.
hid_t make_dataset(hid_t file, const std::string& path, const std::vector<Index>& shape,
                   hid_t type) {
  const std::vector<hsize_t> lengths(shape.begin(), shape.end());
  const Id space(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr));
  const Id creation(H5Pcreate(H5P_DATASET_CREATE));
  written(H5Pset_alloc_time(*creation, H5D_ALLOC_TIME_EARLY));
  written(H5Pset_obj_track_times(*creation, false));
  return written(H5Dcreate2(file, path.c_str(), type, *space, H5P_DEFAULT, *creation, H5P_DEFAULT));
}

}  // namespace

NewFile::NewFile(const Path& path) {
  const LibraryLock lock;
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  written(H5Pset_file_locking(*access, false, true));
  file_ = written(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access));
}

NewFile::~NewFile() {
  const LibraryLock lock;
  if (file_ >= 0) H5Fclose(file_);
}

void NewFile::add_group(const std::string& path) const {
  const LibraryLock lock;
  const Id group(written(H5Gcreate2(file_, path.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)));
}

void NewFile::add_link(const std::string& path, const std::string& target) const {
  const LibraryLock lock;
  written(H5Lcreate_soft(target.c_str(), file_, path.c_str(), H5P_DEFAULT, H5P_DEFAULT));
}

void NewFile::add_text(const std::string& path, const std::string& text) const {
  const LibraryLock lock;
  const Id type(make_text_type());
  const Id dataset(make_dataset(file_, path, {}, *type));
  const char* const characters = text.c_str();
  written(H5Dwrite(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                   static_cast<const void*>(&characters)));
}

void NewFile::add_number(const std::string& path, double number) const {
  const LibraryLock lock;
  const Id dataset(make_dataset(file_, path, {}, H5T_NATIVE_DOUBLE));
  written(H5Dwrite(*dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number));
}

void NewFile::add_numbers(const std::string& path, std::span<const double> numbers,
                          DType dtype) const {
  const LibraryLock lock;
  const Id dataset(make_dataset(file_, path, {std::ssize(numbers)}, type_to_store(dtype)));
  written(H5Dwrite(*dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()));
}

void NewFile::set_attribute(const std::string& path, const std::string& name,
                            const std::string& text) const {
  const LibraryLock lock;
  const Id type(make_text_type());
  const Id space(H5Screate(H5S_SCALAR));
  const Id attribute(written(H5Acreate_by_name(file_, path.c_str(), name.c_str(), *type, *space,
                                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)));
  const char* const characters = text.c_str();
  written(H5Awrite(*attribute, *type, static_cast<const void*>(&characters)));
}

Index NewFile::reserve_array(const std::string& path, const std::vector<Index>& shape,
                             DType dtype) const {
  const LibraryLock lock;
  const Id dataset(make_dataset(file_, path, shape, type_to_store(dtype)));
  return written(static_cast<Index>(H5Dget_offset(*dataset)));
}

void NewFile::close() {
  const LibraryLock lock;
  written(H5Fclose(std::exchange(file_, -1)));
}

}  // namespace voxmill::hdf5
