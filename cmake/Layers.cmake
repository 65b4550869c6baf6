set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -fno-math-errno
                    -fno-semantic-interposition -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-restrict) # GCC 12 reports overlaps in std::string that cannot happen.
endif()

# weir_layer(<name> [COLD] [USES <layers>...] [LIBRARIES <third-party targets>...])
#
# Makes the sources of the current folder the static library weir_<name>. A COLD layer runs when a model
# loads and never in a step, so it is optimised lightly, which halves its build time.
function(weir_layer name)
  cmake_parse_arguments(LAYER "COLD" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weir_${name} STATIC ${sources})
  target_include_directories(weir_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM LAYER_USES PREPEND weir_)
  target_link_libraries(weir_${name} PUBLIC ${LAYER_USES} PRIVATE ${LAYER_LIBRARIES})
  if(LAYER_COLD)
    target_compile_options(weir_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()
