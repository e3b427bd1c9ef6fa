#pragma once

#include <hdf5.h>

#include <mutex>

#include "hdf5/object.h"

// This header serves the files that call the HDF5 library.

namespace voxmill::hdf5 {

/// Holds the lock, and keeps the library from printing its errors. It may be nested.
class LibraryLock {
 public:
  LibraryLock();
  LibraryLock(const LibraryLock&) = delete;
  LibraryLock& operator=(const LibraryLock&) = delete;
  ~LibraryLock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Returns the innermost cause of the library's last error.
std::string last_error();

[[noreturn]] void fail_in_library();

template <class T>
T checked(T result) {
  if (result < 0) fail_in_library();
  return result;
}

/// Owns an identifier of any kind.
class Id {
 public:
  explicit Id(hid_t id) : id_(checked(id)) {}
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() {
    const LibraryLock lock;
    H5Idec_ref(id_);
  }

  hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

struct Object::Handle {
  explicit Handle(hid_t object) : id(object) {}
  Id id;
};

/// Reads a name through `get(buffer, size)`, which returns its length. The first call learns the
/// length, and the second fills the buffer.
template <class Get>
std::string get_name(const Get& get) {
  std::string name(checked(get(nullptr, 0)), '\0');
  checked(get(name.data(), name.size() + 1));
  return name;
}

}  // namespace voxmill::hdf5
