#include "volume/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "base/text.h"

namespace voxmill {
namespace {

struct Unit {
  std::string_view name;
  std::string_view symbol;
  std::string_view aliases;  ///< Its other names, each between spaces.
  int exponent = 0;          ///< The unit is factor * 10^exponent metres. Apart, they stay exact.
  double factor = 1;
};

// Micro and angstrom each have two code points.
constexpr std::array<Unit, 26> lengths{{
    {"yoctometer", "ym", "", -24},
    {"zeptometer", "zm", "", -21},
    {"attometer", "am", "", -18},
    {"femtometer", "fm", "", -15},
    {"picometer", "pm", "picometre", -12},
    {"angstrom", "\u00C5", "a \u212B \u00E5 ang \u00E5ngstr\u00F6m \u00C5ngstr\u00F6m", -10},
    {"nanometer", "nm", "nanometre", -9},
    {"micrometer", "\u00B5m", "um \u03BCm micron micrometre", -6},
    {"millimeter", "mm", "millimetre", -3},
    {"centimeter", "cm", "centimetre", -2},
    {"decimeter", "dm", "", -1},
    {"meter", "m", "metre", 0},
    {"hectometer", "hm", "", 2},
    {"kilometer", "km", "kilometre", 3},
    {"megameter", "Mm", "", 6},
    {"gigameter", "Gm", "", 9},
    {"terameter", "Tm", "", 12},
    {"petameter", "Pm", "", 15},
    {"exameter", "Em", "", 18},
    {"zettameter", "Zm", "", 21},
    {"yottameter", "Ym", "", 24},
    {"inch", "in", "inches", -4, 254},
    {"foot", "ft", "feet", -4, 3048},
    {"yard", "yd", "", -4, 9144},
    {"mile", "mi", "", -3, 1609344},
    {"parsec", "pc", "", 16, 3.0856775814913673},
}};

constexpr std::array<Unit, 9> times{{
    {"femtosecond", "fs", ""},
    {"picosecond", "ps", ""},
    {"nanosecond", "ns", ""},
    {"microsecond", "\u00B5s", "us \u03BCs usec"},
    {"millisecond", "ms", "msec"},
    {"second", "s", "sec"},
    {"minute", "min", ""},
    {"hour", "h", "hr"},
    {"day", "d", ""},
}};

const Unit* find_unit(std::span<const Unit> units, std::string_view text) {
  text = trim(text);
  if (text.empty()) return nullptr;
  const std::string lower = to_lower(text);
  for (const Unit& unit : units) {
    if (text == unit.symbol) return &unit;
    auto words = split(unit.aliases, ' ');
    words.push_back(unit.name);
    for (const std::string_view word : words) {
      if (lower == word || (word.size() > 2 && lower == fmt::format("{}s", word))) return &unit;
    }
  }
  return nullptr;
}

std::optional<std::string> name_of(const Unit* unit) {
  return unit != nullptr ? std::optional(std::string(unit->name)) : std::nullopt;
}

}  // namespace

std::optional<std::string> length_unit(std::string_view text) {
  return name_of(find_unit(lengths, text));
}

std::optional<std::string> time_unit(std::string_view text) {
  return name_of(find_unit(times, text));
}

std::optional<double> length_ratio(std::string_view from, std::string_view to) {
  const Unit* const a = find_unit(lengths, from);
  const Unit* const b = find_unit(lengths, to);
  if (a == nullptr || b == nullptr) return std::nullopt;
  return a->factor / b->factor * std::pow(10.0, a->exponent - b->exponent);
}

std::optional<double> seconds_in(std::string_view unit) {
  const std::map<std::string, double> seconds{
      {"femtosecond", 1e-15}, {"picosecond", 1e-12}, {"nanosecond", 1e-9},
      {"microsecond", 1e-6},  {"millisecond", 1e-3}, {"second", 1},
      {"minute", 60},         {"hour", 3600},        {"day", 86400}};
  const auto found = seconds.find(time_unit(unit).value_or(""));
  return found == seconds.end() ? std::nullopt : std::optional(found->second);
}

std::string_view unit_symbol(std::string_view name) {
  const Unit* unit = find_unit(lengths, name);
  if (unit == nullptr) unit = find_unit(times, name);
  return unit != nullptr ? unit->symbol : "";
}

}  // namespace voxmill
