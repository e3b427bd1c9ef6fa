#pragma once

#include "voxmill/voxmill.h"

namespace voxmill::cli {

/// What `voxmill stats` found. The statistics have histograms.
struct Measured {
  std::string name;
  std::string spacing;
  DType dtype = DType::uint8;
  std::vector<std::string> channel_names;
  Statistics statistics;

  std::string channel_name(std::size_t c) const {
    return c < channel_names.size() && !channel_names[c].empty() ? channel_names[c]
                                                                 : "channel " + std::to_string(c);
  }
};

std::string as_text(const Measured& measured);
std::string as_json(const Measured& measured);

/// Throws unless a plot can be saved there.
void check_plot_path(const std::filesystem::path& path, bool overwrite);
void save_plot(const std::filesystem::path& path, const Measured& measured, bool overwrite);

}  // namespace voxmill::cli
