#include "store/descriptors.h"

#include <sys/resource.h>

namespace voxmill {

Index most_open_files() {
  constexpr rlim_t plenty = rlim_t{1} << 20U;
  rlimit limit{};
  const bool is_known = ::getrlimit(RLIMIT_NOFILE, &limit) == 0;
  return static_cast<Index>(is_known ? std::min(limit.rlim_cur, plenty) : plenty);
}

}  // namespace voxmill
