#include "formats/hdf5/spim_data.h"

#include <pugixml.hpp>

#include "base/error.h"
#include "formats/hdf5/views.h"
#include "text/saved_text.h"
#include "text/unicode.h"

namespace voxmill {
namespace {

constexpr Index most_spim_bytes = 256 * mebibyte;

Index spim_id(std::string_view text, std::string_view what) {
  const auto id = number_after("", trim(text));
  if (!id)
    fail(ErrorKind::corrupt, "its XML has '{:.60}' for {}, which is no count.", trim(text), what);
  return *id;
}

/// Returns the numbers of an element, which must be `count`, or none if there is no such element.
std::vector<double> spim_numbers(const pugi::xml_node& element, std::size_t count) {
  std::string text = element.child_value();
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\t' || c == '\r'; }, ' ');
  std::vector<double> numbers;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty())
      numbers.push_back(to_real(word).value_or(std::numeric_limits<double>::quiet_NaN()));
  }
  const auto is_finite = [](double number) { return std::isfinite(number); };
  if (!element.empty() && (numbers.size() != count || !std::ranges::all_of(numbers, is_finite))) {
    fail(ErrorKind::corrupt, "its XML has '{:.200}' for <{}>, which is not {} numbers.", trim(text),
         element.name(), count);
  }
  return numbers;
}

SpimSetup parse_setup(const pugi::xml_node& element) {
  const pugi::xml_node voxel = element.child("voxelSize");
  SpimSetup setup{spim_id(element.child_value("id"), "the id of a setup"),
                  std::string(trim(element.child_value("name"))),
                  spim_numbers(element.child("size"), 3), spim_numbers(voxel.child("size"), 3),
                  std::string(trim(voxel.child_value("unit")))};
  if (std::ranges::any_of(setup.voxel_size, [](double size) { return size <= 0; }))
    setup.voxel_size.clear();
  for (const pugi::xml_node& attribute : element.child("attributes").children()) {
    if (const auto id = to_integer(trim(attribute.child_value())))
      setup.attributes[attribute.name()] = *id;
  }
  return setup;
}

/// The times are a range, a list, or a pattern such as "0-10:2,15", in which 2 is the step.
std::vector<Index> parse_times(const pugi::xml_node& element) {
  std::set<Index> times;
  Index listed = 0;
  const auto add = [&](std::string_view first, std::string_view last, std::string_view step) {
    const Index begin = spim_id(first, "a time");
    const Index end = spim_id(last, "a time");
    const Index stride = spim_id(step, "the step of its times");
    if (end < begin || stride == 0)
      fail(ErrorKind::corrupt,
           "its XML has the times from {} to {} in steps of {}, which are none.", begin, end,
           stride);
    check_view_count(listed += (end - begin) / stride + 1, 1);
    for (Index t = begin; t <= end; t += stride) times.insert(t);
  };
  if (!element.child("first").empty())
    add(element.child_value("first"), element.child_value("last"), "1");
  for (const pugi::xml_node& id : element.children("id"))
    add(id.child_value(), id.child_value(), "1");
  for (const std::string_view part : split(element.child_value("integerpattern"), ',')) {
    if (trim(part).empty()) continue;
    const std::size_t colon = part.find(':');
    const std::string_view range = part.substr(0, colon);
    const std::size_t dash = range.find('-');
    add(range.substr(0, dash), dash == std::string_view::npos ? range : range.substr(dash + 1),
        colon == std::string_view::npos ? "1" : part.substr(colon + 1));
  }
  return {times.begin(), times.end()};
}

std::pair<Index, Index> view_of(const pugi::xml_node& element) {
  return {spim_id(element.attribute("timepoint").value(), "the time of a view"),
          spim_id(element.attribute("setup").value(), "the setup of a view")};
}

/// Names may have been written on Windows. A file that is not where it was is sought beside the
/// XML.
Path find_spim_file(const Path& xml, const pugi::xml_node& base, const pugi::xml_node& element) {
  const auto path_in = [](const pugi::xml_node& node) {
    std::string text(trim(node.child_value()));
    std::ranges::replace(text, '\\', '/');
    return Path(text);
  };
  const Path name = path_in(element);
  if (name.empty()) return {};
  Path stated = (xml.parent_path() / path_in(base) / name).lexically_normal();
  Path beside = xml.parent_path() / name.filename();
  return is_file(stated) || !is_file(beside) ? stated : beside;
}

}  // namespace

bool is_spim_data(std::string_view start) {
  const bool is_wide = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  const std::string text = is_wide ? decode_text(start) : std::string(start);
  return trim(text).starts_with('<') && text.find("<SpimData") != std::string::npos;
}

SpimData read_spim_data(const Path& file) {
  std::string text = read_text(file, most_spim_bytes, "");
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer_inplace(
      text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (parsed.status != pugi::status_ok)
    fail(ErrorKind::corrupt, "its XML is damaged at byte {}: {}.", parsed.offset,
         parsed.description());
  const pugi::xml_node root = document.child("SpimData");
  const pugi::xml_node sequence = root.child("SequenceDescription");
  const pugi::xml_node loader = sequence.child("ImageLoader");
  SpimData data{.loader = loader.attribute("format").value(),
                .hdf5_file = find_spim_file(file, root.child("BasePath"), loader.child("hdf5")),
                .times = parse_times(sequence.child("Timepoints"))};
  for (const pugi::xml_node& setup : sequence.child("ViewSetups").children("ViewSetup"))
    data.setups.push_back(parse_setup(setup));
  if (data.setups.empty()) fail(ErrorKind::corrupt, "its XML describes no ViewSetup.");
  std::ranges::sort(data.setups, {}, &SpimSetup::id);
  for (const pugi::xml_node& values : sequence.child("ViewSetups").children("Attributes")) {
    for (const pugi::xml_node& value : values.children()) {
      if (const auto id = to_integer(trim(value.child_value("id"))))
        data.names[{values.attribute("name").value(), *id}] = trim(value.child_value("name"));
    }
  }
  for (const pugi::xml_node& view : sequence.child("MissingViews").children())
    data.missing.insert(view_of(view));
  for (const pugi::xml_node& view : root.child("ViewRegistrations").children("ViewRegistration")) {
    std::vector<SpimAffine>& transforms = data.registrations[view_of(view)];
    for (const pugi::xml_node& transform : view.children("ViewTransform")) {
      const std::vector<double> numbers =
          spim_numbers(transform.child("affine"), SpimAffine().size());
      if (!numbers.empty()) std::ranges::copy(numbers, transforms.emplace_back().begin());
    }
  }
  return data;
}

}  // namespace voxmill
