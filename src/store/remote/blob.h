#pragma once

#include "store/remote/remote.h"

// An object on a server is read by ranges of bytes, even if the server ignores ranges.

namespace voxmill {

/// Some bytes of an object, and what the server says of the whole.
struct RemotePiece {
  Index offset = 0;
  Index total = 0;
  std::string bytes;
  std::string version;
  /// The object's Content-Encoding, if that is a compression. The other members then mean nothing.
  std::string coding;
};

/// Asks for `edge` bytes at an object's start, or at its end if `edge` is negative. The server may
/// give other bytes. Returns nothing if the object is absent.
std::optional<RemotePiece> fetch_edge(const RemoteStore& store, std::string_view key, Index edge);

/// Fetches and unpacks a whole object that the server sends compressed.
RemotePiece fetch_decoded(const RemoteStore& store, std::string_view key);

/// `first` is what has been fetched of the object so far.
std::unique_ptr<Blob> make_remote_blob(std::shared_ptr<const RemoteStore> store,
                                       std::string_view key, RemotePiece first);

}  // namespace voxmill
