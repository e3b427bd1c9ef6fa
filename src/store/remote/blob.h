#pragma once

#include "store/remote/remote.h"

// Reading one object of a server by ranges of bytes, also where the server ignores ranges.

namespace voxmill {

/// Some bytes of an object, and what the server says of the whole.
struct RemotePiece {
  Index offset = 0;
  Index total = 0;
  std::string bytes;
  std::string version;
  /// The compression that the server has put on it, if any. The other members then mean nothing.
  std::string coding;
};

/// Asks for `edge` bytes at an object's start, or if that is negative at its end. The server may
/// give others. Nothing if the object is absent.
std::optional<RemotePiece> fetch_edge(const RemoteStore& store, std::string_view key, Index edge);

/// All of an object that the server sends compressed, unpacked.
RemotePiece fetch_decoded(const RemoteStore& store, std::string_view key);

/// `first` is what has been fetched of the object so far.
std::unique_ptr<Blob> make_remote_blob(std::shared_ptr<const RemoteStore> store,
                                       std::string_view key, RemotePiece first);

}  // namespace voxmill
