// JSON to and from text: the only file that knows nlohmann_json.

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/large.h"

namespace voxmill {
namespace {

/// Deeper values are indented no further, so that the text stays in step with their number.
constexpr int deepest_indent = 24;

// The parser is strict, so bare NaN and Infinity pass through it as strings with this start.
constexpr std::string_view marker_escaped = "\\u0000\\uffff";
constexpr std::string_view marker("\0\xEF\xBF\xBF", 4);

std::string quote_bare_numbers(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string && c == '\\' && i + 1 < text.size()) {
      out += text.substr(i++, 2);
      continue;
    }
    if (c == '"') in_string = !in_string;
    std::string_view bare;
    if (!in_string) {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (c == word[0] && text.substr(i).starts_with(word)) bare = word;
      }
    }
    if (bare.empty()) {
      out += c;
    } else {
      out += fmt::format("\"{}{}\"", marker_escaped, bare);
      i += bare.size() - 1;
    }
  }
  return out;
}

/// Builds a Json from the parser's events.
class Builder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Json take() { return std::move(result_); }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override {
    if (!value.starts_with(marker)) return add(std::move(value));
    return add(to_real(std::string_view(value).substr(marker.size())).value_or(NAN));
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return start(); }
  bool start_array(std::size_t /*size*/) override { return start(); }
  bool key(std::string& name) override {
    open_.back().members.emplace_back(std::move(name), Json());
    return true;
  }
  bool end_object() override { return end(std::move(open_.back().members)); }
  bool end_array() override { return end(std::move(open_.back().items)); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);  // the library's own error number
    fail(ErrorKind::corrupt, "not valid JSON: {:.160}.", reason.substr(0, reason.find(';')));
  }

 private:
  struct Container {
    Json::Array items;
    Json::Object members;
  };

  bool start() {
    open_.emplace_back();
    return true;
  }
  bool end(Json value) {
    open_.pop_back();
    return add(std::move(value));
  }
  bool add(Json value) {
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (open_.back().members.empty()) {
      open_.back().items.push_back(std::move(value));
    } else {
      open_.back().members.back().second = std::move(value);
    }
    return true;
  }

  std::vector<Container> open_;
  Json result_;
};

std::string quote(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string real_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return python_float(value);
}

}  // namespace

Json Json::parse(std::string_view text) {
  check_json_limits(text);
  Builder builder;
  nlohmann::json::sax_parse(quote_bare_numbers(text), &builder);
  return builder.take();
}

std::string Json::dump() const {
  std::string out;
  dump(out, 0);
  return out;
}

void Json::dump(std::string& out, int depth) const {
  const auto new_line = [&](int indent) {
    out += fmt::format("\n{:{}}", "", 2 * std::min(indent, deepest_indent));
  };
  if (const auto* members = std::get_if<Object>(&value_)) {
    out += '{';
    for (const auto& member : *members) {
      if (&member != members->data()) out += ',';
      new_line(depth + 1);
      out += quote(member.first) + ": ";
      member.second.dump(out, depth + 1);
    }
    if (!members->empty()) new_line(depth);
    out += '}';
  } else if (is_array()) {
    const bool nested = std::ranges::any_of(
        items(), [](const Json& item) { return item.is_array() || item.is_object(); });
    out += '[';
    for (const Json& item : items()) {
      if (&item != items().data()) out += nested ? "," : ", ";
      if (nested) new_line(depth + 1);
      item.dump(out, depth + 1);
    }
    if (nested) new_line(depth);
    out += ']';
  } else if (const auto* text = std::get_if<std::string>(&value_)) {
    out += quote(*text);
  } else if (const auto* whole = std::get_if<std::int64_t>(&value_)) {
    out += std::to_string(*whole);
  } else if (const auto* large = std::get_if<std::uint64_t>(&value_)) {
    out += std::to_string(*large);
  } else if (is_number()) {
    out += real_text(std::get<double>(value_));
  } else {
    out += is_null() ? "null" : (is_true() ? "true" : "false");
  }
}

}  // namespace voxmill
