file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
cubedock_add_layer(lang ${sources})
target_link_libraries(cubedock_lang PUBLIC Boost::headers)

find_package(xbyak CONFIG REQUIRED)
target_link_libraries(cubedock_lang PRIVATE $<BUILD_INTERFACE:xbyak::xbyak>)
set_source_files_properties(x86/encode.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
