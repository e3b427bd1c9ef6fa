#pragma once

#include <optional>
#include <string>
#include <vector>

namespace voxmill::gpu {

/// A shared library that is loaded at run time, and stays.
class Library {
 public:
  /// Loads the first of `names` that is found: in the folders of VOXMILL_GPU_LIBRARIES, by the
  /// system's loader, or where pip, conda and the CUDA toolkit put them. Otherwise throws, with
  /// `advice`.
  Library(const std::vector<std::string>& names, std::string_view advice);

  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(find(name));
  }

 private:
  void* find(const char* name) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace voxmill::gpu
