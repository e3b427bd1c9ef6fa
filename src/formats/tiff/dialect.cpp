#include "formats/tiff/dialect.h"

#include "base/error.h"

namespace voxmill {
namespace {

void doubt_unread_order(TiffStack& stack) {
  doubt_pages(stack, "its record of their order is not read");
}

constexpr TiffDialect stk_dialect{"MetaMorph STK", arrange_stk};
constexpr TiffDialect lsm_dialect{"Zeiss LSM", arrange_lsm};
constexpr TiffDialect svs_dialect{"Aperio SVS", arrange_svs, true};
constexpr TiffDialect qptiff_dialect{"PerkinElmer QPTIFF", arrange_qptiff, true};
constexpr TiffDialect ndpi_dialect{"Hamamatsu NDPI"};
constexpr TiffDialect scn_dialect{"Leica SCN"};
constexpr TiffDialect bif_dialect{"Ventana BIF"};

bool has_ndtiff_header(const Path& path) {
  return number_at<std::uint32_t>(File::open(path).read_start(12), 8) == 483729;
}

}  // namespace

TiffDialect dialect_by_ending(const Path& path) {
  // The pages of a VSI file are only thumbnails: its image lies in a folder beside it.
  constexpr std::array<std::pair<std::string_view, TiffDialect>, 9> endings{{
      {".stk", stk_dialect},
      {".lsm", lsm_dialect},
      {".svs", svs_dialect},
      {".qptiff", qptiff_dialect},
      {".ndpi", ndpi_dialect},
      {".scn", scn_dialect},
      {".bif", bif_dialect},
      {".vsi", {"Olympus VSI"}},
      {".ims", {"Imaris 3"}},
  }};
  const std::string own = to_lower(path.extension().native());
  for (const auto& [ending, dialect] : endings) {
    if (own == ending) return dialect;
  }
  return {};
}

TiffDialect dialect_of(const Path& path, const TiffTags& tags) {
  const std::string_view text = tags.description;
  const std::string_view software = tags.software;
  const auto has = [&](int tag) { return find_entry(tags, tag) != nullptr; };
  const auto says = [&](std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (is_ome_xml(text) || text.starts_with("ImageJ=")) return {};
  if (has(34412)) return lsm_dialect;
  if (has(33628) || has(33629)) return stk_dialect;
  if (has(65420) && (has(65421) || software.starts_with("NDP"))) return ndpi_dialect;
  if (has(51123) && has_ndtiff_header(path)) return {"NDTiff", arrange_ndtiff};
  if (has(51123)) return {"Micro-Manager TIFF", doubt_unread_order};
  if (has(34361) || has(34362)) return {"Olympus FluoView TIFF", doubt_unread_order};
  if (text.starts_with("FLIMimage parameters")) return {"FLIMage TIFF", doubt_unread_order};
  if (text.starts_with("Aperio ")) return svs_dialect;
  if (software.starts_with("PerkinElmer-QPI") || says("<PerkinElmer-QPI-ImageDescription"))
    return qptiff_dialect;
  if (software.starts_with("SI.") || text.starts_with("state.") || says("scanimage.SI") ||
      says("SI.hChannels."))
    return {"ScanImage TIFF", arrange_scanimage};
  if (trim(text).starts_with("<MetaData>")) return {"MetaSeries TIFF", arrange_metaseries};
  if (trim(text).ends_with("</scn>")) return scn_dialect;
  if (software.starts_with("ScanOutputManager")) return bif_dialect;
  const TiffDialect named = dialect_by_ending(path);
  if (named.arrange == nullptr && !named.name.empty()) return named;
  if (has(33560) || has(33471)) return {"Olympus SIS TIFF", doubt_unread_order};
  return {};
}

void doubt_pages(TiffStack& stack, std::string_view cause) {
  if (stack.pages.size() < 2) return;
  const PageFormat& format = stack.format;
  stack.doubt = make_warning(
      "unknown_page_order",
      "the pages of this {} may be channels, planes or times, but {}. {} Or, if they are one "
      "stack, pass `axes={}`.",
      stack.dialect_name, cause, export_advice,
      format.samples == 1 ? "zyx" : (format.interleaved ? "zyxc" : "zcyx"));
}

const TiffEntry* find_entry(const TiffTags& tags, int tag) {
  const auto found = std::ranges::find(tags.entries, tag, &TiffEntry::tag);
  return found == tags.entries.end() ? nullptr : &*found;
}

std::string read_part(const File& file, Index offset, Index size) {
  std::string bytes(std::max<Index>(std::min(file.size() - offset, size), 0), '\0');
  if (!bytes.empty()) file.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string description_of(const TiffStack& stack, std::size_t page) {
  return TiffFile(stack.files[0], stack.pages[page].directory).tags().description;
}

std::string_view text_between(std::string_view text, std::string_view before,
                              std::string_view after) {
  const std::size_t at = text.find(before);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + before.size());
  return trim(text.substr(0, text.find(after)));
}

void set_scale(Dimension& dimension, std::optional<double> scale, std::string_view unit) {
  if (!scale || !(*scale > 0) || !std::isfinite(*scale)) return;
  dimension.scale = seven_digits(*scale);
  dimension.unit = unit;
}

void set_outer(TiffStack& stack, std::vector<PageDimension> outer) {
  std::erase_if(outer, [](const PageDimension& each) { return each.size == 1; });
  stack.outer = std::move(outer);
}

}  // namespace voxmill
