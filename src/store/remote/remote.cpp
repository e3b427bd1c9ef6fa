#include "store/remote/remote.h"

#include "base/error.h"
#include "base/fingerprint.h"
#include "store/remote/blob.h"

namespace voxmill {
namespace {

constexpr std::array<std::string_view, 4> node_files{"zarr.json", ".zattrs", ".zarray", ".zgroup"};

/// Whether this is metadata that readers request just to learn whether it exists.
bool is_optional_metadata(std::string_view key) {
  const std::string_view name = key.substr(key.rfind('/') + 1);
  return std::ranges::count(node_files, name) > 0 || name == ".zmetadata" || name.ends_with(".xml");
}

int status_of(const RemoteStore& store, std::string_view key) {
  return store.ask(key, {.headers = {"Range: bytes=0-0"}}).status;
}

class HttpStore final : public RemoteStore {
 public:
  explicit HttpStore(const std::string& url)
      : RemoteStore(url), root_(http::encode(url, ":/[]%+,=@!$&'()*;")) {}

  http::Response ask(std::string_view key, http::Request request) const override {
    request.url = join_key(root_, http::encode(key, "/"));
    return naming(name(key), [&] { return http::perform(request); });
  }

  std::vector<std::string> list(std::string_view /*prefix*/) const override { return {}; }
  bool can_list() const override { return false; }

  std::unique_ptr<Upload> create(std::string_view key) const override {
    fail(ErrorKind::unsupported, "{}: HTTP is only read. Write to a folder, or to s3://.",
         name(key));
  }
  void put_durably(std::string_view key, ConstBytes data) const override { put(key, data); }

 private:
  std::string root_;
};

}  // namespace

std::unique_ptr<Blob> RemoteStore::open(std::string_view key) const {
  auto piece = fetch_edge(*this, key, mebibyte);
  if (!piece) return nullptr;
  return make_remote_blob(shared_from_this(), key,
                          piece->coding.empty() ? std::move(*piece) : fetch_decoded(*this, key));
}

std::unique_ptr<Blob> RemoteStore::open_for_pieces(std::string_view key, Index edge) const {
  auto piece = fetch_edge(*this, key, edge);
  if (!piece) return nullptr;
  // Some servers say that of a chunk whose own codec is gzip, and others of their own compression.
  if (!piece->coding.empty())
    fail(ErrorKind::unsupported, "{}: the server sends it encoded by {}, though asked not to.",
         name(key), piece->coding);
  return make_remote_blob(shared_from_this(), key, std::move(*piece));
}

bool RemoteStore::has(std::string_view key) const {
  return !key.empty() && fetch_edge(*this, key, 1).has_value();
}

std::shared_ptr<const RemoteStore> RemoteStore::nearest_readable_node() const {
  constexpr int most_folders_up = 3;
  std::string folder = url_;
  for (int up = 0; up <= most_folders_up && !folder.ends_with('/'); ++up) {
    auto store = std::static_pointer_cast<const RemoteStore>(open_remote_store(folder));
    if (std::ranges::any_of(node_files,
                            [&](auto key) { return status_of(*store, key) / 100 == 2; }))
      return store;
    folder.erase(folder.rfind('/'));
  }
  return nullptr;
}

bool RemoteStore::means_absent(std::string_view key, const http::Response& response) const {
  if (response.status == 404) return response.body.find("<Code>NoSuchBucket<") == std::string::npos;
  if (response.status != 403 || !is_optional_metadata(key)) return false;
  if (denies_what_is_absent_) return true;
  // If a node can be read and a made-up name in it is denied, the server denies all that is absent.
  const auto readable = nearest_readable_node();
  if (readable && status_of(*readable, "no-such-file.json") == 403) denies_what_is_absent_ = true;
  return denies_what_is_absent_;
}

void RemoteStore::refuse(std::string_view key, const http::Response& response) const {
  const bool denied = response.status == 401 || response.status == 403;
  fail(ErrorKind::io, "{}: the server answers {}{}", name(key), response.status,
       denied ? ", and denies access. Only a 404 is taken for an absent chunk." : ".");
}

void check_url(const Path& path) {
  if (!is_url(path)) return;
  const std::string_view rest =
      std::string_view(path.native()).substr(path.native().find("//") + 2);
  const bool is_s3 = to_lower(path.native()).starts_with("s3");
  // An AWS secret may hold a slash, which would hide the "@". So a colon in a bucket is refused
  // too.
  const std::string_view host = rest.substr(0, rest.find('/'));
  if (host.find('@') != std::string_view::npos ||
      (is_s3 && host.find(':') != std::string_view::npos) ||
      (!is_s3 && rest.find_first_of("?#") != std::string_view::npos))
    fail(ErrorKind::invalid_argument,
         "a URL with a user, a password or a query is not taken, as it would be written down. For "
         "S3, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
  // libcurl would resolve "." and "..", and S3's listings would not.
  if (is_s3 && std::ranges::any_of(split(rest, '/'), [](std::string_view part) {
        return part == "." || part == "..";
      }))
    fail(ErrorKind::invalid_argument, "{}: S3 has no folders '.' and '..'. Give the whole key.",
         path.native());
  if (host.empty())
    fail(ErrorKind::invalid_argument, "{}: it names no host or bucket.", path.native());
}

StorePtr open_remote_store(const Path& url) {
  check_url(url);
  std::string text = url;
  while (text.ends_with('/')) text.pop_back();
  const std::size_t colon = text.find(':');
  text.replace(0, colon, to_lower(text.substr(0, colon)));
  return text.starts_with("s3") ? open_s3_store(text) : std::make_shared<HttpStore>(text);
}

std::string remote_stamp(const Path& url) {
  const auto store = std::static_pointer_cast<const RemoteStore>(open_remote_store(url));
  for (const char* const key : {"zarr.json", ".zarray", ".zattrs"}) {
    const http::Response response = store->ask(key, {.headers = {"Range: bytes=0-0"}});
    if (response.status / 100 == 2)
      return digest(response.header("etag") + response.header("last-modified"));
  }
  return {};
}

StorePtr open_writable_store(const Path& path) {
  return is_url(path) ? open_remote_store(path) : open_folder_store(path);
}

}  // namespace voxmill
