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
  /// What Store::version says of the object that was opened. Only a distant store's blobs know.
  virtual std::string version() const { return std::to_string(size()); }
};

/// An object in the making, which appears under its key at commit. Threads may write at once.
class Upload {
 public:
  Upload() = default;
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  virtual ~Upload() = default;

  virtual void write(Index offset, ConstBytes data) = 0;
  virtual void commit() = 0;
};

/// Objects by key, with "/" between the parts of a key. Thread-safe.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// What messages call the object.
  virtual std::string name(std::string_view key) const = 0;
  /// Null only if the object is known to be absent; every other failure throws.
  virtual std::unique_ptr<Blob> open(std::string_view key) const = 0;
  /// Likewise, for one that is read in pieces: first so many bytes at its start, or if `edge` is
  /// negative at its end.
  virtual std::unique_ptr<Blob> open_for_pieces(std::string_view key, Index /*edge*/) const {
    return open(key);
  }
  virtual std::unique_ptr<Upload> create(std::string_view key) const = 0;
  /// Whether `key` is an object, and not just a prefix of some.
  virtual bool has(std::string_view key) const = 0;
  /// Changes when the object does, and costs no read of its content. Empty if it is absent.
  virtual std::string version(std::string_view key) const;
  /// The memory that an open Blob may come to hold.
  virtual Index blob_bytes() const { return 0; }
  /// Whether each call waits for a network.
  virtual bool is_distant() const { return false; }
  /// The memory that an Upload may come to hold.
  virtual Index upload_bytes() const { return 0; }
  /// The names directly below `prefix`.
  virtual std::vector<std::string> list(std::string_view prefix) const = 0;
  /// If not, `list` finds nothing.
  virtual bool can_list() const { return true; }
  /// Replaces an object in one step, which a power cut cannot leave half done.
  virtual void put_durably(std::string_view key, ConstBytes data) const = 0;

  /// Of the object, or of all below the prefix.
  virtual void remove(std::string_view key) const;

  std::optional<std::string> get_text(std::string_view key) const;
  /// Calls `action` with `key` if that is an object, or else with the key of each one below it.
  void for_each_object(const std::string& key,
                       const std::function<void(const std::string&)>& action) const;
  /// Readers see the old object or the new one, never a part.
  void put(std::string_view key, ConstBytes data) const;
};

using StorePtr = std::shared_ptr<const Store>;

StorePtr open_folder_store(const Path& root);

/// "a/b", or just one of them if the other is empty.
std::string join_key(std::string_view prefix, std::string_view name);

}  // namespace voxmill
