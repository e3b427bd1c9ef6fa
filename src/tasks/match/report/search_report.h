#pragma once

#include <optional>

#include "picture/canvas.h"
#include "voxmill/match.h"

namespace voxmill::matching {

/// Grey values, row by row from y = 0.
struct Section {
  Index width = 0;
  Index height = 0;
  std::vector<float> values;
};

/// The mean of some planes of the tomogram, perhaps shrunk.
struct Slab {
  Range planes;
  Section section;
};

/// All that the page on a search shows.
struct SearchReport {
  std::string name;
  std::vector<std::pair<std::string, std::string>> facts;
  Shape shape = ones;
  double radius = 1;          ///< Of a particle, in voxels.
  std::vector<double> peaks;  ///< The scores of the best local maxima, before any refinement.
  std::optional<double> cut_off;
  std::vector<Pick> picks;
  std::vector<Slab> slabs;
  /// Central sections across z, y and x.
  std::vector<Section> particle;
  std::vector<Section> average;
  Index averaged = 0;
  /// For the best picks, the scores of the template and of its mirror image.
  std::vector<std::array<double, 2>> hands;
  /// The highest of those scores that noise reaches. Nothing if that is not known.
  std::optional<double> noise;
};

/// How the verdict starts if the template's mirror image fits better.
inline constexpr std::string_view wrong_hand = "The hand is wrong";

/// A sentence.
std::string hand_verdict(const SearchReport& report);

/// HTML that needs no other file, and has no script.
std::string search_page(const SearchReport& report);

}  // namespace voxmill::matching
