#pragma once

#include <atomic>

#include "store/remote/http.h"
#include "store/store.h"

namespace voxmill {

/// For a URL of HTTP, HTTPS or S3. Nothing is requested yet.
StorePtr open_remote_store(const Path& url);

/// Changes when the Zarr node at `url` is written anew.
std::string remote_stamp(const Path& url);

/// A folder, or a prefix on S3.
StorePtr open_writable_store(const Path& path);

/// Throws for a URL with a password or a query, and does not repeat it: messages and metadata name
/// their inputs.
void check_url(const Path& path);

/// What HTTP and S3 share: reading by ranges.
class RemoteStore : public Store, public std::enable_shared_from_this<RemoteStore> {
 public:
  explicit RemoteStore(std::string url) : url_(std::move(url)) {}

  std::string name(std::string_view key) const override { return join_key(url_, key); }
  std::unique_ptr<Blob> open(std::string_view key) const override;
  std::unique_ptr<Blob> open_for_pieces(std::string_view key, Index edge) const override;
  bool has(std::string_view key) const override;
  bool is_distant() const override { return true; }
  Index blob_bytes() const override { return 128 * kibibyte; }

  /// Gives the request its URL. Errors name the object.
  virtual http::Response ask(std::string_view key, http::Request request) const = 0;
  /// A 404 does. A bucket that may not be listed answers 403 instead, which is believed of metadata
  /// but never of a chunk, as that would become zeros.
  bool means_absent(std::string_view key, const http::Response& response) const;
  /// Throws for an answer that was not expected.
  [[noreturn]] virtual void refuse(std::string_view key, const http::Response& response) const;

 protected:
  /// This Zarr node or one just above it, whichever the server gives out first. Null if none.
  std::shared_ptr<const RemoteStore> nearest_readable_node() const;

 private:
  std::string url_;
  mutable std::atomic<bool> denies_what_is_absent_ = false;  ///< True once that has been seen.
};

StorePtr open_s3_store(const std::string& url);

}  // namespace voxmill
