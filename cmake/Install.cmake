# The shared library, and what find_package(voxmill) needs.

add_library(voxmill SHARED $<TARGET_OBJECTS:voxmill_objects>)
target_link_libraries(voxmill PRIVATE ${VOXMILL_LIBRARIES})
target_include_directories(voxmill INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(voxmill INTERFACE cxx_std_20)
# Programs keep compiling against later releases, but option structs grow: relink after an upgrade.
set_target_properties(voxmill PROPERTIES SOVERSION ${PROJECT_VERSION})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(voxmillConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/voxmill)

install(TARGETS voxmill_cli)
install(TARGETS voxmill EXPORT voxmill)
install(DIRECTORY include/voxmill TYPE INCLUDE)
install(EXPORT voxmill NAMESPACE voxmill:: FILE voxmillConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/voxmillConfigVersion.cmake DESTINATION ${package_folder})
