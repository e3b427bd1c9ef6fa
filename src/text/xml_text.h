#pragma once

#include <pugixml.hpp>
#include <string>

namespace voxmill {

/// Collects what pugixml prints. A stream cannot do that, because pugixml may use another copy of
/// the C++ runtime than we do.
struct XmlText final : pugi::xml_writer {
  void write(const void* data, std::size_t size) override {
    text.append(static_cast<const char*>(data), size);
  }

  std::string text;
};

}  // namespace voxmill
