find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(files REQUIRED IMPORTED_TARGET libzip sndfile samplerate)

weir_layer(cli COLD USES base api
           LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::files)
get_target_property(sources weir_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
set_target_properties(weir_cli PROPERTIES SOURCES "${sources}")
target_compile_definitions(weir_cli PRIVATE WEIR_VERSION="${PROJECT_VERSION}")

# The command holds the engine itself, so it starts quickly and runs from wherever it is copied.
add_executable(weir_command main.cpp)
target_link_libraries(weir_command PRIVATE weir_cli)
set_target_properties(weir_command PROPERTIES OUTPUT_NAME weir RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS weir_command)
