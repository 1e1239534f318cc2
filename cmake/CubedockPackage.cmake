# What is installed beside the binaries, and the archive of it all. docs/install.md has the layout.
include(CMakePackageConfigHelpers)
set(templates ${CMAKE_CURRENT_LIST_DIR}/package)
set(generated ${PROJECT_BINARY_DIR}/package)

install(FILES LICENSE-APACHE LICENSE-MIT THIRD-PARTY-NOTICES
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cubedock COMPONENT cubedock_runtime)
install(DIRECTORY config/
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cubedock COMPONENT cubedock_runtime)

if(CUBEDOCK_PORTABLE)
  get_property(binaries GLOBAL PROPERTY cubedock_installed_binaries)
  install(CODE "
    include([[${templates}/third_party.cmake]])
    cubedock_ship_libraries([[${CUBEDOCK_PATCHELF}]] [[${CMAKE_STRIP}]]
                            [[${CMAKE_INSTALL_LIBDIR}/cubedock-third-party]] [[${binaries}]])"
    COMPONENT cubedock_runtime)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cubedock_development)
install(DIRECTORY core/include/ TYPE INCLUDE)
install(DIRECTORY examples/mpi examples/plugin examples/plugin-c
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cubedock/examples PATTERN build EXCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cubedock)
install(TARGETS cubedock_sdk EXPORT cubedock INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT cubedock NAMESPACE cubedock:: FILE cubedock-targets.cmake
        DESTINATION ${package_folder})
# What builds against one release builds against every later one.
write_basic_package_version_file(${generated}/cubedock-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${templates}/cubedock-config.cmake ${generated}/cubedock-config-version.cmake
              cmake/CubedockMpi.cmake cmake/CubedockPlugin.cmake cmake/plugin_exports.map
        DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE from_lib_to_include)
configure_file(${templates}/cubedock.pc.in ${generated}/cubedock.pc @ONLY)
install(FILES ${generated}/cubedock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME cubedock-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
