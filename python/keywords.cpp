// Python's values to and from those of parameters, and how Python words an option.

#include <algorithm>

#include "base/error.h"
#include "bindings.h"

namespace voxmill::python {
namespace {

/// A list that holds itself must not overflow the stack.
constexpr int deepest_value = 16;

std::optional<Json> plain_value(nb::handle value, int depth);

std::optional<Json> plain_list(nb::handle items, int depth) {
  Json::Array list;
  for (const nb::handle item : items) {
    auto own = plain_value(item, depth + 1);
    if (!own) return std::nullopt;
    list.push_back(std::move(*own));
  }
  return list;
}

std::optional<Json> plain_mapping(nb::handle mapping, int depth) {
  Json object = Json::Object{};
  for (const nb::handle key : mapping) {
    auto own = plain_value(mapping[key], depth + 1);
    if (!own || !nb::isinstance<nb::str>(key)) return std::nullopt;
    object.member(plain_value(key, depth).value_or(Json()).string_or("")) = std::move(*own);
  }
  return object;
}

std::optional<Json> plain_value(nb::handle value, int depth) {
  if (value.is_none()) return Json();
  if (nb::isinstance<nb::bool_>(value)) return Json(value.is(Py_True));
  if (nb::isinstance<nb::float_>(value)) return Json(PyFloat_AsDouble(value.ptr()));
  if (nb::isinstance<nb::int_>(value)) {
    int overflows = 0;
    const std::int64_t whole = PyLong_AsLongLongAndOverflow(value.ptr(), &overflows);
    return overflows == 0 ? Json(whole) : Json(nb::cast<double>(nb::float_(value)));
  }
  if (depth > deepest_value || nb::isinstance<nb::bytes>(value)) return std::nullopt;
  if (nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value))
    return plain_list(value, depth);
  if (nb::isinstance<nb::dict>(value)) return plain_mapping(value, depth);
  if (nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__")) {
    std::filesystem::path text;
    return nb::try_cast(value, text) ? std::optional<Json>(text.native()) : std::nullopt;
  }
  if (nb::hasattr(value, "keys")) return plain_mapping(value, depth);
  if (nb::hasattr(value, "tolist")) return plain_value(value.attr("tolist")(), depth + 1);
  if (nb::hasattr(value, "__index__")) return plain_value(value.attr("__index__")(), depth + 1);
  if (nb::hasattr(value, "__iter__")) return plain_list(value, depth);
  if (nb::hasattr(value, "__float__")) return plain_value(nb::float_(value), depth + 1);
  return std::nullopt;
}

/// A list of three numbers must not pass for a start, a stop and a step.
std::optional<Json> plain_range(nb::handle value) {
  if (nb::isinstance<nb::slice>(value) || Py_TYPE(value.ptr()) == &PyRange_Type)
    return plain_list(nb::make_tuple(value.attr("start"), value.attr("stop"), value.attr("step")),
                      0);
  const std::optional<Json> index = plain_value(value, 0);
  return index && index->is_integer() ? index : std::nullopt;
}

/// Takes a mapping of ranges if `has_keys`, and otherwise one range or several.
std::optional<Json> plain_ranges(nb::handle value, bool has_keys) {
  if (auto single = plain_range(value))
    return has_keys ? std::nullopt : std::optional<Json>(Json::Array{*single});
  if (!nb::hasattr(value, has_keys ? "keys" : "__iter__")) return std::nullopt;
  Json ranges = has_keys ? Json(Json::Object{}) : Json(Json::Array{});
  for (const nb::handle item : value) {
    const std::optional<Json> own = has_keys ? plain_range(value[item]) : plain_range(item);
    if (!own) return std::nullopt;
    if (has_keys) {
      ranges.member(nb::str(item).c_str()) = *own;
    } else {
      ranges.push_back(*own);
    }
  }
  return ranges;
}

/// Words a value of the command, such as "1,2,2", "3:6" or "z=0:1", as Python takes it.
std::string in_python(std::string_view value) {
  if (value.starts_with('\'')) return std::string(value);
  const bool is_placeholder =
      std::ranges::all_of(value, [](char c) { return c >= 'A' && c <= 'Z'; });
  if (const auto parts = split(value, ','); parts.size() > 1) {
    std::vector<std::string> items;
    for (const std::string_view part : parts)
      items.push_back(
          in_python(part.substr(part.find('=') + 1)).insert(0, part.substr(0, part.find('=') + 1)));
    return fmt::format("{}({})", value.find('=') == std::string_view::npos ? "" : "dict",
                       fmt::join(items, ", "));
  }
  if (const auto sides = split(value, '='); sides.size() == 2)
    return fmt::format("dict({}={})", sides[0], in_python(sides[1]));
  if (const auto ends = split(value, ':'); ends.size() == 2)
    return fmt::format("slice({}, {})", ends[0], ends[1]);
  return is_placeholder || to_real(value) ? std::string(value) : fmt::format("'{}'", value);
}

}  // namespace

std::optional<Json> to_json(nb::handle value) {
  return plain_value(value, 0);
}

nb::object from_json(const Json& value) {
  if (value.is_bool()) return nb::bool_(value.is_true());
  if (value.is_integer()) return nb::int_(value.integer(""));
  if (value.is_number()) return nb::float_(value.real(""));
  if (value.is_string())
    return nb::steal(
        PyUnicode_DecodeFSDefaultAndSize(value.string("").data(), std::ssize(value.string(""))));
  if (value.is_array()) {
    nb::list list;
    for (const Json& item : value.items()) list.append(from_json(item));
    return list;
  }
  if (value.is_null()) return nb::none();
  nb::dict members;  // NOLINT(misc-const-correctness): it is moved out
  for (const auto& [key, member] : value.object("")) members[key.c_str()] = from_json(member);
  return members;
}

Json keyword_value(const Parameter& parameter, nb::handle value) {
  const bool has_keys = std::holds_alternative<std::map<char, Slice>*>(parameter.field);
  const bool has_ranges = has_keys || std::holds_alternative<std::vector<Slice>*>(parameter.field);
  const auto plain =
      has_ranges && !value.is_none() ? plain_ranges(value, has_keys) : to_json(value);
  if (!plain) refuse_keyword(parameter, value);
  // Where a word such as "auto" stands for the empty list, a caller cannot have meant that list.
  if (!parameter.traits.unset.empty() && plain->is_array() && plain->items().empty())
    fail(ErrorKind::invalid_argument, "{} is empty.", parameter.name);
  return *plain;
}

void refuse_keyword(const Parameter& parameter, nb::handle value) {
  fail({ErrorKind::invalid_argument, "wrong_type"}, "{} must be {}, not {}.", parameter.name,
       parameter.expected(), nb::repr(value).c_str());
}

void set_keywords(const Parameters& parameters, const nb::dict& keywords) {
  for (const auto& [key, value] : keywords) {
    const Parameter& parameter = parameter_named(parameters, nb::cast<std::string>(key));
    if (!parameter.take(keyword_value(parameter, value))) refuse_keyword(parameter, value);
  }
}

std::string word_as_keyword(const Mention& mention) {
  const std::string_view value = mention.value.value_or("");
  // These flags stand for steps, which in Python are methods.
  if (mention.name == "dtype" && !value.empty()) return fmt::format("astype('{}')", value);
  if (mention.name == "normalize" && !value.empty())
    return fmt::format("normalize(quantiles={})", in_python(value));
  if (mention.name == "crop" && !value.empty()) return in_python(value).replace(0, 4, "crop");
  if (mention.command == "pick" && mention.name == "report") return "Match.write_report";
  std::string text = fmt::format("{}={}", mention.name, mention.value ? in_python(value) : "True");
  if (mention.name == "angles" && !value.empty()) text = fmt::format("angles='{}'", value);
  if (mention.name == "exposure" && value == "off") text = "exposure=False";
  const std::string_view function = mention.command == "stats"     ? "statistics"
                                    : mention.command == "pyramid" ? "build_pyramid"
                                                                   : mention.command;
  return function.empty() ? text : fmt::format("{}({})", function, text);
}

}  // namespace voxmill::python
