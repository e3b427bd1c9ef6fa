#pragma once

#include "base/file.h"

namespace voxmill {

/// An advisory lock on a file, which is created with its folder if need be. It ends with this
/// object, or with the process. The holder may rename or remove the file, and so gives up the name.
class Lock {
 public:
  /// Throws an error with the message `refusal` if another process holds the lock.
  Lock(Path path, bool shared, const std::string& refusal);
  /// Waits until no other process holds the lock.
  explicit Lock(Path path);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

  /// Whether the name still leads to the locked file.
  bool holds() const;

 private:
  bool take(int operation);

  Path path_;
  int descriptor_ = -1;
};

}  // namespace voxmill
