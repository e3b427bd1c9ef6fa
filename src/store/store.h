#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace voxmill {

/// One stored object, open for ranged reads.
class Blob {
 public:
  Blob() = default;
  Blob(const Blob&) = delete;
  Blob& operator=(const Blob&) = delete;
  virtual ~Blob() = default;

  virtual Index size() const = 0;
  /// Fills all of `out`, or throws.
  virtual void read(Index offset, Bytes out) const = 0;
  /// Store::version of the object as it was opened. Only the blobs of a remote store give more than
  /// the size.
  virtual std::string version() const { return std::to_string(size()); }
};

/// An object that is being written, and appears under its key at commit. Several threads may write
/// at once.
class Upload {
 public:
  Upload() = default;
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  virtual ~Upload() = default;

  virtual void write(Index offset, ConstBytes data) = 0;
  virtual void commit() = 0;
};

/// Holds objects by key, with "/" between the parts of a key. It is thread-safe.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// What messages call the object.
  virtual std::string name(std::string_view key) const = 0;
  /// Returns null only if the object is known to be absent. Every other failure throws.
  virtual std::unique_ptr<Blob> open(std::string_view key) const = 0;
  /// As `open`, for an object that is read in pieces. The first piece will be `edge` bytes at its
  /// start, or at its end if `edge` is negative.
  virtual std::unique_ptr<Blob> open_for_pieces(std::string_view key, Index /*edge*/) const {
    return open(key);
  }
  virtual std::unique_ptr<Upload> create(std::string_view key) const = 0;
  /// Whether `key` is an object, and not just a prefix of some.
  virtual bool has(std::string_view key) const = 0;
  /// Returns a text that changes when the object does, without reading its content. It is empty for
  /// an absent object.
  virtual std::string version(std::string_view key) const;
  /// The memory that an open Blob may come to hold.
  virtual Index blob_bytes() const { return 0; }
  /// Whether each call waits for a network.
  virtual bool is_distant() const { return false; }
  /// The memory that an Upload may come to hold.
  virtual Index upload_bytes() const { return 0; }
  /// The names directly below `prefix`.
  virtual std::vector<std::string> list(std::string_view prefix) const = 0;
  /// Whether the store can be listed. If it cannot, `list` finds nothing.
  virtual bool can_list() const { return true; }
  /// Replaces an object in one step, which a power cut cannot leave half done.
  virtual void put_durably(std::string_view key, ConstBytes data) const = 0;

  /// Removes the object, or all objects below the prefix.
  virtual void remove(std::string_view key) const;

  std::optional<std::string> get_text(std::string_view key) const;
  /// Calls `action` with `key` if that is an object, or else with the key of each one below it.
  void for_each_object(const std::string& key,
                       const std::function<void(const std::string&)>& action) const;
  /// Writes an object, without syncing it. Readers see the old object or the new one, never a part.
  void put(std::string_view key, ConstBytes data) const;
};

using StorePtr = std::shared_ptr<const Store>;

StorePtr open_folder_store(const Path& root);

/// Returns "prefix/name", or just one of the two if the other is empty.
std::string join_key(std::string_view prefix, std::string_view name);

}  // namespace voxmill
