#pragma once

#include <span>

#include "base/file.h"

namespace voxmill::hdf5 {

/// An HDF5 file that is being made. Paths are absolute, and their groups must have been added.
class NewFile {
 public:
  explicit NewFile(const Path& path);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  void add_group(const std::string& path) const;
  void add_link(const std::string& path, const std::string& target) const;
  void add_text(const std::string& path, const std::string& text) const;
  void add_number(const std::string& path, double number) const;
  /// Adds a list, which the file holds as `dtype`.
  void add_numbers(const std::string& path, std::span<const double> numbers, DType dtype) const;
  void set_attribute(const std::string& path, const std::string& name,
                     const std::string& text) const;
  /// Adds a dataset of whole or real numbers in one piece, and returns where its bytes begin in the
  /// file. The caller writes them there, once this is closed.
  Index reserve_array(const std::string& path, const std::vector<Index>& shape, DType dtype) const;

  /// Writes what the library still holds, and throws if that fails.
  void close();

 private:
  std::int64_t file_;
};

}  // namespace voxmill::hdf5
