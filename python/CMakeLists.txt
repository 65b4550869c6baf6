find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(weir_python NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
target_include_directories(weir_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weir_python PRIVATE weir_train Python::NumPy)
target_compile_definitions(weir_python PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
# The module holds its own copy of the engine, which must not meet that of a libweir in the same process.
target_link_options(weir_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(weir_python PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/weir)
install(TARGETS weir_python DESTINATION weir COMPONENT python EXCLUDE_FROM_ALL)

# With links to the Python sources beside the module, PYTHONPATH=<build>/python finds the whole package.
file(GLOB package CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} weir/*.py weir/*.pyi weir/py.typed)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/weir)
foreach(path IN LISTS package)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${path} ${CMAKE_CURRENT_BINARY_DIR}/${path} SYMBOLIC)
endforeach()
