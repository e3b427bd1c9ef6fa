#pragma once

#include "hdf5/object.h"

namespace voxmill {

/// A group or dataset, by the path that led to it.
struct Member {
  std::string path;
  std::optional<hdf5::Object> object;  ///< Nothing if the link dangles.
  std::string problem;                 ///< Then, why.
  std::string nexus_class;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  std::string parent() const { return path.substr(0, path.rfind('/')); }
};

/// The members of a file's groups, down to a depth that no layout exceeds.
std::vector<Member> list_members(const hdf5::Object& root);

/// Whether `path` is `group` or lies below it.
bool is_below(std::string_view path, std::string_view group);

}  // namespace voxmill
