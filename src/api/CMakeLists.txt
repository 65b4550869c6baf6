weir_layer(api USES runtime onnx openvino tensorflow)

# Of the code for users' graphs, only an eager op's path is hot.
file(GLOB cold CONFIGURE_DEPENDS graphs/*.cpp)
list(FILTER cold EXCLUDE REGEX "/(eager|recording|runner).cpp$")
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

add_library(weir SHARED $<TARGET_OBJECTS:weir_train> $<TARGET_OBJECTS:weir_api> $<TARGET_OBJECTS:weir_base>)
add_library(weir::weir ALIAS weir)
target_link_libraries(weir PRIVATE weir_api)
target_include_directories(weir PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(weir PUBLIC cxx_std_20)
target_link_options(weir PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--exclude-libs,ALL
                    -Wl,-Bsymbolic-functions -Wl,--no-undefined)
set_target_properties(weir PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
