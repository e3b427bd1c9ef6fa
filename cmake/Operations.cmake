# Each folder of src/ops is an operation. This lists them for the table in src/ops/table.cpp.

file(GLOB operation_entries RELATIVE ${PROJECT_SOURCE_DIR}/src/ops CONFIGURE_DEPENDS src/ops/*)
list(FILTER operation_entries EXCLUDE REGEX "\\.")
list(TRANSFORM operation_entries REPLACE "(.+)" "ACTION(\\1)")
list(JOIN operation_entries " " operation_entries)
file(CONFIGURE OUTPUT generated/operation_list.h @ONLY
  CONTENT "#define VOXMILL_FOR_EACH_OPERATION(ACTION) @operation_entries@\n")
target_include_directories(voxmill_objects PRIVATE ${PROJECT_BINARY_DIR}/generated)
