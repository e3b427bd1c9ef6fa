#include "formats/address.h"

#include "base/error.h"
#include "base/fingerprint.h"

namespace voxmill {
namespace {

std::string without_scheme(std::string text) {
  for (const std::string_view scheme : {"silx:", "fabio:", "file:"}) {
    if (text.starts_with(scheme))
      return text.substr(scheme.size() + (text.substr(scheme.size()).starts_with("//") ? 2 : 0));
  }
  return text;
}

AxisSlice parse_part(std::string_view part, std::string_view all, Index length) {
  const std::vector<std::string_view> fields = split(part, ':');
  std::array<std::optional<Index>, 3> numbers;
  bool valid = !part.empty() && fields.size() <= numbers.size();
  for (std::size_t i = 0; valid && i < fields.size(); ++i) {
    numbers.at(i) = to_integer(trim(fields[i]));
    valid = numbers.at(i) || trim(fields[i]).empty();
  }
  const Index step = numbers[2].value_or(1);
  if (!valid || step < 1)
    fail(ErrorKind::invalid_argument, "'{}' is not a slice, such as 3 or 0:20,:,100:200.", all);
  const auto place = [length](Index index) { return index < 0 ? index + length : index; };
  const Index start = std::min(place(numbers[0].value_or(0)), length);
  const bool single = fields.size() == 1;
  const Range range{std::max<Index>(start, 0),
                    std::min(single ? start + 1 : place(numbers[1].value_or(length)), length)};
  if (range.size() <= 0)
    fail(ErrorKind::mismatch, "the slice {} takes nothing of an axis of {}.", part, length);
  return {range, std::min(step, length), single};
}

}  // namespace

Address Address::parse(const Path& text) {
  if (text.empty() || is_url(text) || is_present(text)) return {text};
  const std::string rest = without_scheme(text.native());
  // Elsewhere a question mark belongs to a pattern of file names.
  std::size_t mark = std::min({rest.find("?path="), rest.find("?slice="), rest.find("?/")});
  if (mark != std::string::npos && rest[mark + 1] == '/' && !is_file(rest.substr(0, mark)))
    mark = std::string::npos;
  // Two colons after the question mark are a part of a slice.
  const std::size_t at = std::min(mark, rest.find("::"));
  if (at == std::string::npos) return {rest};
  const std::size_t query = at + (at == mark ? 1 : 2);
  Address address{rest.substr(0, at)};
  std::string_view inner = std::string_view(rest).substr(query);
  if (inner.starts_with("slice=")) {
    const std::size_t next = std::min(inner.find('&'), inner.size());
    address.slice = inner.substr(6, next - 6);
    inner.remove_prefix(std::min(next + 1, inner.size()));
  } else if (const std::size_t slice = inner.rfind("&slice="); slice != std::string_view::npos) {
    address.slice = inner.substr(slice + 7);
    inner = inner.substr(0, slice);
  }
  address.inner = inner.substr(inner.starts_with("path=") ? 5 : 0);
  return address;
}

std::vector<AxisSlice> parse_slice(std::string_view text, const std::vector<Index>& shape) {
  std::vector<std::string_view> parts = split(text, ',');
  if (const auto dots = std::ranges::find(parts, "...");
      dots != parts.end() && parts.size() <= shape.size() + 1) {
    const std::size_t count = shape.size() + 1 - parts.size();
    parts.insert(parts.erase(dots), count, ":");
  }
  if (parts.size() > shape.size())
    fail(ErrorKind::mismatch, "the slice {} has more parts than the data's {}.", text,
         counted(std::ssize(shape), "dimension"));
  std::vector<AxisSlice> slices;
  for (std::size_t i = 0; i < parts.size(); ++i)
    slices.push_back(parse_part(trim(parts[i]), text, shape[i]));
  return slices;
}

}  // namespace voxmill
