#include "store/store.h"

#include "base/error.h"
#include "base/json/large.h"

namespace voxmill {

void Store::remove(std::string_view key) const {
  fail(ErrorKind::unsupported, "{}: it cannot be removed.", name(key));
}

std::string Store::version(std::string_view key) const {
  const auto blob = open_for_pieces(key, 1);
  return blob ? blob->version() : std::string();
}

std::optional<std::string> Store::get_text(std::string_view key) const {
  const auto blob = open(key);
  if (!blob) return std::nullopt;
  if (blob->size() > most_json_bytes) {
    fail(ErrorKind::unsupported, "{}: metadata of more than {} is not read.", name(key),
         format_bytes(most_json_bytes));
  }
  std::string text(blob->size(), '\0');
  naming(name(key), [&] { blob->read(0, std::as_writable_bytes(std::span(text))); });
  return text;
}

void Store::for_each_object(const std::string& key,
                            const std::function<void(const std::string&)>& action) const {
  constexpr Index deepest = 32;
  if (std::ranges::count(key, '/') > deepest)
    fail(ErrorKind::corrupt, "{}: folders nest more than {} deep, or a link leads back.", name(key),
         deepest);
  if (has(key)) action(key);
  for (const std::string& member : list(key)) for_each_object(join_key(key, member), action);
}

void Store::put(std::string_view key, ConstBytes data) const {
  const auto upload = create(key);
  upload->write(0, data);
  upload->commit();
}

std::string join_key(std::string_view prefix, std::string_view name) {
  return fmt::format("{}{}{}", prefix, prefix.empty() || name.empty() ? "" : "/", name);
}

}  // namespace voxmill
