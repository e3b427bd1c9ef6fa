#include <cstring>
#include <mutex>
#include <pugixml.hpp>
#include <set>

#include "base/bytes.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/process/per_process.h"
#include "base/process/waiting.h"
#include "store/remote/remote.h"
#include "store/remote/s3_account.h"

namespace voxmill {
namespace {

/// The least size that S3 takes for a part of an upload. The 10,000 parts of one then hold 48 GiB.
constexpr Index part_bytes = 5 * mebibyte;
constexpr Index most_parts = 10000;

/// The most pages of one listing. A page has up to 1,000 names.
constexpr std::size_t most_pages = 100'000;
constexpr Index most_page_bytes = 16 * mebibyte;
/// A key has at most 1,024 bytes.
constexpr std::size_t longest_key = 1024;

/// The text of a child of the root; empty if there is none.
std::string field_of(const http::Response& response, const char* name) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  return document.document_element().child_value(name);
}

class S3Store final : public RemoteStore {
 public:
  explicit S3Store(const std::string& url) : RemoteStore(url), account_(S3Account::find()) {
    const std::string rest = url.substr(url.find("//") + 2);
    bucket_ = rest.substr(0, rest.find('/'));
    prefix_ = rest.substr(std::min(bucket_.size() + 1, rest.size()));
  }

  http::Response ask(std::string_view key, http::Request request) const override {
    return send(key, join_key(prefix_, key), "", std::move(request));
  }

  /// Sends a request, and throws unless it succeeds. `query` must be as `http::sign` needs it.
  http::Response call(std::string_view key, const char* method, const std::string& query,
                      ConstBytes body = {}) const {
    http::Response response =
        send(key, join_key(prefix_, key), query, {.method = method, .body = body});
    if (response.status / 100 != 2 || response.body.find("<Error>") != std::string::npos)
      refuse(key, response);
    return response;
  }

  void refuse(std::string_view key, const http::Response& response) const override {
    // The rest of the answer may repeat the credentials.
    const std::string code = field_of(response, "Code").substr(0, 60);
    const std::string_view advice =
        response.status != 403 && response.status != 401 ? ""
        : account_.key.empty()
            ? " The request was anonymous. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
              "AWS_PROFILE."
            : " Check the credentials; for public data, set AWS_NO_SIGN_REQUEST=1.";
    fail({code == "NoSuchBucket" ? ErrorKind::not_found : ErrorKind::io,
          code == "NoSuchUpload" ? "no_such_upload" : ""},
         "{}: S3 answers {}{}{}.{}", name(key), response.status, code.empty() ? "" : ", ", code,
         advice);
  }

  /// Throws for a status of success that does not come with `expected`.
  [[noreturn]] void refuse_content(std::string_view key, const http::Response& response,
                                   std::string_view expected) const {
    if (!field_of(response, "Code").empty()) refuse(key, response);
    fail(ErrorKind::io, "{}: S3 answers {}, but without {}. Check the endpoint, or try again.",
         name(key), response.status, expected);
  }

  std::vector<std::string> list(std::string_view prefix) const override {
    if (listing_ == Listing::denied) return {};
    std::string start = join_key(prefix_, prefix);
    start += start.empty() ? "" : "/";
    std::vector<std::string> names;
    std::set<std::string> tokens;
    for (std::string token;;) {
      const std::string query =
          fmt::format("{}delimiter=%2F&list-type=2&prefix={}",
                      token.empty() ? "" : "continuation-token=" + http::encode(token) + "&",
                      http::encode(start));
      const http::Response response = send(prefix, "", query, {.limit = most_page_bytes});
      pugi::xml_document document;
      if (response.status == 403 && listing_ != Listing::allowed && nearest_readable_node()) {
        listing_ = Listing::denied;
        return {};
      }
      if (response.status != 200) refuse(prefix, response);
      listing_ = Listing::allowed;
      // Anything else must not pass for an empty folder.
      if (!document.load_buffer(response.body.data(), response.body.size()) ||
          !std::string_view(document.document_element().name()).starts_with("List"))
        refuse_content(prefix, response, "a listing");
      for (const pugi::xml_node entry : document.document_element()) {
        std::string_view key =
            entry.child_value(std::string_view(entry.name()) == "Contents" ? "Key" : "Prefix");
        if (!key.starts_with(start)) continue;
        if (key.size() > longest_key)
          refuse_content(prefix, response, "a listing of keys that S3 can have");
        key.remove_prefix(start.size());
        key = key.substr(0, key.find('/'));
        // Such names would lead a copy out of its folder.
        if (!key.empty() && key != "." && key != "..") names.emplace_back(key);
      }
      const pugi::xml_node page = document.document_element();
      token = page.child_value("NextContinuationToken");
      if (!page.child("IsTruncated").text().as_bool(!token.empty())) break;
      if (token.empty() || !tokens.insert(token).second)
        refuse_content(prefix, response, "the way to the rest of its listing");
      if (tokens.size() == most_pages)
        fail(ErrorKind::unsupported, "{}: its listing has more than {} pages.", name(prefix),
             most_pages);
    }
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  /// Public data is often in a bucket that anybody may read and nobody may list.
  bool can_list() const override {
    if (listing_ == Listing::untried) list("no-such-folder");
    return listing_ == Listing::allowed;
  }

  std::unique_ptr<Upload> create(std::string_view key) const override;
  void put_durably(std::string_view key, ConstBytes data) const override { put(key, data); }
  Index upload_bytes() const override { return 2 * part_bytes; }

  void remove(std::string_view key) const override {
    for (const std::string& member : list(key)) remove(join_key(key, member));
    if (key.empty()) return;
    const http::Response response = ask(key, {.method = "DELETE"});
    if (response.status / 100 != 2 && response.status != 404) refuse(key, response);
  }

 private:
  enum class Listing : std::uint8_t { untried, allowed, denied };

  /// The region that the server has named for the bucket, if it has.
  struct Region {
    std::mutex mutex;
    std::string name;
  };

  std::string address(const std::string& region) const {
    const std::string bucket = http::encode(bucket_);
    if (!account_.endpoint.empty()) return account_.endpoint + "/" + bucket;
    // A name with dots does not suit AWS's certificate.
    const bool in_host =
        bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
    return in_host ? fmt::format("https://{}.s3.{}.amazonaws.com", bucket, region)
                   : fmt::format("https://s3.{}.amazonaws.com/{}", region, bucket);
  }

  http::Response send(std::string_view key, const std::string& object, const std::string& query,
                      http::Request request) const {
    if (!account_.token.empty())
      request.headers.push_back("x-amz-security-token: " + account_.token);
    request.certificates = account_.certificates;
    Region& known = region_.get();
    std::unique_lock lock(known.mutex);
    std::string region = known.name.empty() ? account_.region : known.name;
    lock.unlock();
    for (int round = 0;; ++round) {
      request.url = fmt::format("{}/{}{}{}", address(region), http::encode(object, "/"),
                                query.empty() ? "" : "?", query);
      if (!account_.key.empty()) request.signer = {region, account_.key, account_.secret};
      http::Response response = naming(name(key), [&] { return http::perform(request); });
      const std::string right = response.header("x-amz-bucket-region");
      if (round > 0 || response.status < 300 || right.empty() || right == region ||
          right.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
        return response;
      const std::scoped_lock changing(known.mutex);
      region = known.name = right;
    }
  }

  S3Account account_;
  std::string bucket_;
  std::string prefix_;
  PerProcess<Region> region_;
  mutable std::atomic<Listing> listing_ = Listing::untried;
};

/// A part is sent as soon as all of it is written, so each byte may be written only once. An object
/// that is smaller than a part is sent in one request.
class S3Upload final : public Upload {
 public:
  S3Upload(std::shared_ptr<const S3Store> store, std::string_view key)
      : store_(std::move(store)), key_(key) {}
  S3Upload(const S3Upload&) = delete;
  S3Upload& operator=(const S3Upload&) = delete;

  ~S3Upload() override {
    try {
      if (!id_.empty()) store_->call(key_, "DELETE", "uploadId=" + id_);
    } catch (...) {  // NOLINT(bugprone-empty-catch)
      // The parts then stay, unseen, until the bucket's own rules remove them.
    }
  }

  void write(Index offset, ConstBytes data) override {
    while (!data.empty()) {
      const Index number = offset / part_bytes;
      if (number >= most_parts)
        fail(ErrorKind::unsupported, "{}: it would be over {}. Choose smaller shards.",
             store_->name(key_), format_bytes(most_parts * part_bytes));
      const Index size = std::min(std::ssize(data), part_bytes - offset % part_bytes);
      std::unique_lock lock(mutex_);
      Filling& part = parts_[number];
      if (part.memory.size() == 0) part.memory = Buffer(part_bytes);
      std::memcpy(&part.memory.bytes()[offset % part_bytes], data.data(), size);
      part.filled += size;
      end_ = std::max(end_, offset + size);
      if (part.filled == part_bytes) {
        const auto full = parts_.extract(number);
        lock.unlock();
        send(number, full.mapped().memory.bytes());
      }
      offset += size;
      data = data.subspan(size);
    }
  }

  void commit() override {
    const auto filled = [this](Index number) {
      return parts_[number].memory.bytes().first(std::min(part_bytes, end_ - number * part_bytes));
    };
    if (end_ < part_bytes) {
      store_->call(key_, "PUT", "", filled(0));
      return;
    }
    for (const auto& [number, part] : parts_) send(number, filled(number));
    std::string list = "<CompleteMultipartUpload>";
    for (const auto& [number, tag] : tags_)
      list +=
          fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number + 1, tag);
    list += "</CompleteMultipartUpload>";
    try {
      // The status is sent before the work is done, so only the body tells.
      const http::Response response = store_->call(key_, "POST", "uploadId=" + id_, bytes_of(list));
      if (response.body.find("CompleteMultipartUploadRes") == std::string::npos)
        store_->refuse_content(key_, response, "saying that the parts are joined");
    } catch (const Error& error) {
      // An attempt whose answer was lost may have completed it.
      const bool gone = error.code() == "no_such_upload";
      const auto made = gone ? store_->open_for_pieces(key_, 1) : nullptr;
      if (!made || made->size() != end_) throw;
    }
    id_.clear();
  }

 private:
  struct Filling {
    Buffer memory;
    Index filled = 0;
  };

  void send(Index number, ConstBytes data) {
    const Waiting waiting;
    {
      const std::scoped_lock lock(starting_);
      if (id_.empty()) {
        const http::Response response = store_->call(key_, "POST", "uploads=");
        id_ = http::encode(field_of(response, "UploadId"));
        if (id_.empty()) store_->refuse_content(key_, response, "an id for the upload");
      }
    }
    const http::Response response =
        store_->call(key_, "PUT", fmt::format("partNumber={}&uploadId={}", number + 1, id_), data);
    const std::string tag = response.header("etag");
    if (tag.empty()) store_->refuse_content(key_, response, "an ETag for the part");
    const std::scoped_lock lock(mutex_);
    tags_[number] = tag;
  }

  std::shared_ptr<const S3Store> store_;
  std::string key_;
  std::mutex starting_;
  std::string id_;
  std::mutex mutex_;
  std::map<Index, Filling> parts_;
  std::map<Index, std::string> tags_;
  Index end_ = 0;
};

std::unique_ptr<Upload> S3Store::create(std::string_view key) const {
  return std::make_unique<S3Upload>(std::static_pointer_cast<const S3Store>(shared_from_this()),
                                    key);
}

}  // namespace

StorePtr open_s3_store(const std::string& url) {
  return std::make_shared<S3Store>(url);
}

}  // namespace voxmill
