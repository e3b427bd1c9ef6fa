#pragma once

#include <pugixml.hpp>

#include "base/file.h"

namespace voxmill::tracks {

/// An XML document that is written as it is made, so that its size costs no memory. Characters that
/// XML cannot hold become "?". Names must be valid.
class XmlFile {
 public:
  explicit XmlFile(const Path& path);

  /// Begins an element. Its attributes follow, and then its text or its children.
  void open(const char* name);
  void attribute(std::string_view name, std::string_view value);
  /// Adds an attribute whose value needs no escaping.
  void number(std::string_view name, std::string_view digits);
  void number(std::string_view name, Index value);
  void text(std::string_view content);
  /// Adds a small tree as the next child, and replaces in it what XML cannot hold.
  void insert(pugi::xml_node top);
  void close();

  void finish();

 private:
  enum class Place : std::uint8_t { in_tag, after_text, after_child };

  void begin_child();
  void escape(std::string_view content);
  void flush();

  File file_;
  Index written_ = 0;
  std::string pending_;
  std::vector<const char*> open_;
  Place place_ = Place::after_child;
};

}  // namespace voxmill::tracks
