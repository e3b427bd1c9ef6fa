#pragma once

#include "tasks/match/template/model.h"
#include "tasks/match/template/particle.h"
#include "voxmill/templates.h"

namespace voxmill::matching {

void check_template_options(const TemplateOptions& options);

/// These two do the work of make_template.
MaskedPatch template_of_map(const VolumeReader& map, const TemplateOptions& options,
                            const Context& context);
MaskedPatch template_of_model(const Model& model, const TemplateOptions& options,
                              const Context& context);

}  // namespace voxmill::matching
