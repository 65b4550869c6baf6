weir_layer(tf_api COLD USES api)
target_include_directories(weir_tf_api PUBLIC include)

add_library(tensorflow SHARED $<TARGET_OBJECTS:weir_tf_api>)
target_link_libraries(tensorflow PRIVATE weir_api)
target_include_directories(tensorflow INTERFACE include)
target_link_options(tensorflow PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    -Wl,-Bsymbolic-functions -Wl,--no-undefined)

# Some clients name this library when they link, though they need nothing from it.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(tensorflow_framework SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(tensorflow tensorflow_framework PROPERTIES SOVERSION 2
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weir)

# All of it lies in a folder of its own, so that only a program that is pointed there finds it.
set(folder ${CMAKE_INSTALL_LIBDIR}/weir)
install(TARGETS tensorflow tensorflow_framework LIBRARY DESTINATION ${folder})
install(DIRECTORY include DESTINATION ${folder})
install(FILES tensorflow.pc DESTINATION ${folder}/pkgconfig)
