// Parameters' values as they are typed after a flag.

#include <algorithm>

#include "base/error.h"
#include "recipe/parameter.h"

namespace voxmill {
namespace {

/// Parses the text of one flag into a value for the type of its field.
class FlagText {
 public:
  FlagText(const Parameter& parameter, std::string_view text)
      : parameter_(parameter), text_(text) {}

  template <class T>
  Json operator()(std::optional<T>* /*field*/) const {
    return (*this)(static_cast<T*>(nullptr));
  }

  Json operator()(bool* /*field*/) const {
    if (!parameter_.placeholder.empty() && text_ != "on" && text_ != "off")
      fail(ErrorKind::invalid_argument, "'{}' is neither on nor off.", text_);
    return text_ != "off";
  }

  template <std::signed_integral T>
  Json operator()(T* /*field*/) const {
    const auto value = to_integer(text_);
    if (!value || *value < parameter_.traits.least || !std::in_range<int>(*value))
      refuse(fmt::format("a whole number of at least {}", parameter_.traits.least));
    return *value;
  }

  Json operator()(double* /*field*/) const { return checked(to_real(text_), "a number"); }
  Json operator()(std::string* /*field*/) const { return text_; }
  Json operator()(std::filesystem::path* /*field*/) const { return text_; }
  Json operator()(NumbersOrFile* /*field*/) const { return text_; }
  Json operator()(DType* /*field*/) const { return dtype_name(parse_dtype(text_)); }

  Json operator()(NumberPair* /*field*/) const {
    const std::string wanted = fmt::format(
        "two numbers with a comma between them, the lower first, as in {}", parameter_.placeholder);
    const Json::Array ends = list(text_, to_real, wanted);
    if (ends.size() != 2 || !(ends[0].real("") <= ends[1].real(""))) refuse(wanted);
    return ends;
  }

  Json operator()(NumberTriple* /*field*/) const {
    constexpr std::string_view wanted = "three numbers, such as 0,1,0";
    const Json::Array numbers = list(text_, to_real, wanted);
    if (numbers.size() != 3) refuse(wanted);
    return numbers;
  }

  Json operator()(std::vector<std::int64_t>* /*field*/) const {
    return list(text_, to_integer, "a list of whole numbers, such as 1,2,2");
  }

  Json operator()(std::vector<double>* /*field*/) const {
    return list(text_, to_real, "a list of numbers, such as 2,0.5,0.5");
  }

  Json operator()(std::vector<std::string>* /*field*/) const {
    if (parameter_.traits.repeats) return Json::Array{text_};
    Json::Array names;
    for (const std::string_view name : split(text_, ',')) names.emplace_back(trim(name));
    return names;
  }

  Json operator()(std::vector<std::vector<std::int64_t>>* /*field*/) const {
    Json::Array shapes;
    for (const std::string_view shape : split(text_, '/'))
      shapes.emplace_back(list(shape, to_integer, "a shape in a list such as 600,600/400,400"));
    return shapes;
  }

  Json operator()(std::vector<Slice>* /*field*/) const {
    return Json::Array{range(text_, "a range, such as 100:150")};
  }

  Json operator()(std::map<char, Slice>* /*field*/) const {
    constexpr std::string_view wanted =
        "a list of ranges on different axes, such as z=0:100,x=8:72";
    Json ranges;
    for (const std::string_view part : split(text_, ',')) {
      const std::vector<std::string_view> sides = split(part, '=');
      const std::string letter = to_lower(trim(sides[0]));
      if (sides.size() != 2 || letter.size() != 1 || letter.find_first_of("tczyx") != 0 ||
          !ranges[letter].is_null())
        refuse(wanted);
      ranges.member(letter) = range(sides[1], wanted);
    }
    return ranges;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    fail(ErrorKind::invalid_argument, "'{}' is not {}.", text_, wanted);
  }

  template <class T>
  T checked(const std::optional<T>& value, std::string_view wanted) const {
    if (!value) refuse(wanted);
    return *value;
  }

  template <class T>
  Json::Array list(std::string_view text, std::optional<T> (*number)(std::string_view),
                   std::string_view wanted) const {
    Json::Array values;
    for (const std::string_view part : split(text, ','))
      values.emplace_back(checked(number(trim(part)), wanted));
    return values;
  }

  /// Parses one index, or "A:B", where either end may be left out.
  Json range(std::string_view text, std::string_view wanted) const {
    const std::vector<std::string_view> ends = split(text, ':');
    const auto index = [&](std::string_view end) -> Json {
      return ends.size() == 2 && trim(end).empty() ? Json()
                                                   : checked(to_integer(trim(end)), wanted);
    };
    if (ends.size() > 2) refuse(wanted);
    return ends.size() == 1 ? index(text) : Json::Array{index(ends[0]), index(ends[1]), 1};
  }

  const Parameter& parameter_;
  std::string_view text_;
};

}  // namespace

Json Parameter::parse(std::string_view text) const {
  const std::string word = to_lower(text);
  if (traits.is_size) return parse_bytes(text);
  if (!word.empty() && (word == traits.unset || word == traits.empty)) return word;
  return std::visit(FlagText(*this, text), field);
}

}  // namespace voxmill
