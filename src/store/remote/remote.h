#pragma once

#include <atomic>

#include "store/remote/http.h"
#include "store/store.h"

namespace voxmill {

/// Opens a store at a URL of HTTP, HTTPS or S3. Nothing is requested yet.
StorePtr open_remote_store(const Path& url);

/// Returns a digest that changes when the Zarr node at `url` is written anew.
std::string remote_stamp(const Path& url);

/// Opens a folder, or a prefix on S3.
StorePtr open_writable_store(const Path& path);

/// Throws for a URL with a password or a query, because messages and metadata name their inputs.
/// The error does not repeat the URL.
void check_url(const Path& path);

/// The reading by ranges that the stores of HTTP and S3 share.
class RemoteStore : public Store, public std::enable_shared_from_this<RemoteStore> {
 public:
  explicit RemoteStore(std::string url) : url_(std::move(url)) {}

  std::string name(std::string_view key) const override { return join_key(url_, key); }
  std::unique_ptr<Blob> open(std::string_view key) const override;
  std::unique_ptr<Blob> open_for_pieces(std::string_view key, Index edge) const override;
  bool has(std::string_view key) const override;
  bool is_distant() const override { return true; }
  Index blob_bytes() const override { return 128 * kibibyte; }

  /// Sends the request for the object at `key`. Errors name the object.
  virtual http::Response ask(std::string_view key, http::Request request) const = 0;
  /// Whether an answer means that the object is absent, as a 404 does. A bucket that may not be
  /// listed answers 403 instead. That counts for metadata, but never for a chunk, which would
  /// become zeros.
  bool means_absent(std::string_view key, const http::Response& response) const;
  /// Throws for an answer that was not expected.
  [[noreturn]] virtual void refuse(std::string_view key, const http::Response& response) const;

 protected:
  /// The nearest Zarr node whose metadata the server gives out: this one, or one a few folders
  /// above. It is null if there is none.
  std::shared_ptr<const RemoteStore> nearest_readable_node() const;

 private:
  std::string url_;
  /// Whether the server has been seen to answer 403 for absent objects.
  mutable std::atomic<bool> denies_what_is_absent_ = false;
};

StorePtr open_s3_store(const std::string& url);

}  // namespace voxmill
