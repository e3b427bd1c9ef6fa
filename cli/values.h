#pragma once

#include <map>
#include <string>
#include <vector>

#include "voxmill/volume.h"

// The values of options. Each function throws an Error of kind invalid_argument for other text.

namespace voxmill::cli {

int parse_count(const std::string& text, int least);
/// For an integer, or an optional one.
template <class T>
auto count_in(T& value, int least) {
  return [&value, least](const std::string& text) { value = parse_count(text, least); };
}
std::vector<std::int64_t> parse_integers(const std::string& text);
/// "90,600,600/60,400,400".
std::vector<std::vector<std::int64_t>> parse_shapes(const std::string& text);
std::vector<std::string> parse_names(const std::string& text);
double parse_real(const std::string& text);
/// For a double, or an optional one.
template <class T>
auto real_in(T& value) {
  return [&value](const std::string& text) { value = parse_real(text); };
}
std::vector<double> parse_reals(const std::string& text);
std::pair<double, double> parse_pair(const std::string& text);
std::pair<double, double> parse_quantiles(const std::string& text);
/// "A:B", either of which may be left out; or one index.
Slice parse_range(const std::string& text);
/// "z=0:100,x=8:72". A single index keeps one plane.
std::map<char, Slice> parse_crop(const std::string& text);

}  // namespace voxmill::cli
