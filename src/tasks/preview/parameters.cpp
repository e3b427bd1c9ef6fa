#include "tasks/preview/parameters.h"

namespace voxmill {

Parameters parameters_of(PreviewOptions& options) {
  const Parameters picture{
      {"projection",
       &options.projection,
       "",
       "Show maximum projections in place of slices",
       {.flag = "max"}},
      {"at", &options.at, "Z,Y,X", "Voxel where the slices cross (default: the middle)"},
      {"time", &options.time, "T", "Time point to show (default 0)"},
      {"size",
       &options.size,
       "N",
       "Number of pixels along the longest side (default 512)",
       {.least = 16}},
      {"labels", &options.labels, "NAME",
       "Name of the image's labels to outline, or none (default: all)"},
      {"tracks", &options.tracks, "GRAPH", "Draw the nodes and links of this graph"},
      {"picks", &options.picks, "PICKS",
       "Mark the picks in this STAR, Dynamo or TSV file, or in this folder of a search"},
      {"name", &options.name, "NAME",
       "Name or Dynamo number that the picks give the volume (default: from its file name)"},
  };
  const Parameters running{{"overwrite",
                            &options.overwrite,
                            "",
                            "Replace an output that exists",
                            {.is_circumstance = true}}};
  return grouped({{"Picture", picture}}) + parameters_of(options.input) +
         grouped({{running_group, running}});
}

}  // namespace voxmill
