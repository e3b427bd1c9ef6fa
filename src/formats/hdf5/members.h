#pragma once

#include "hdf5/object.h"

namespace voxmill {

/// A group or dataset, with the path that led to it.
struct Member {
  std::string path;
  std::optional<hdf5::Object> object;  ///< There is no object if the link dangles.
  std::string problem;                 ///< Why the object cannot be opened, in that case.
  std::string nexus_class;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  std::string parent() const { return path.substr(0, path.rfind('/')); }
};

/// Lists the members of a file's groups, as deep as any known layout goes.
std::vector<Member> list_members(const hdf5::Object& root);

/// Whether `path` is `group` or lies below it.
bool is_below(std::string_view path, std::string_view group);

}  // namespace voxmill
