# Precompiles the libraries' headers, which are a third of a typical file's time.

# cubedock_precompile(<target>... [HEADERS <header>...]): targets with the same flags share one.
# The others wait for the whole of the first, so name a small one first.
function(cubedock_precompile)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" HEADERS)
  set(headers algorithm array bit chrono cmath filesystem fstream functional map memory mutex
              optional random set span string thread vector ${arg_HEADERS})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  foreach(target IN LISTS arg_UNPARSED_ARGUMENTS)
    if(NOT TARGET ${target})
      continue()
    elseif(owner)
      target_precompile_headers(${target} REUSE_FROM ${owner})
    else()
      set(owner ${target})
      target_precompile_headers(${target} PRIVATE ${headers})
    endif()

    # The header is of no use to C, nor to a file with flags of its own.
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
      get_property(options SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS)
      if(options OR source MATCHES "\\.c$")
        set_property(SOURCE ${source} TARGET_DIRECTORY ${target}
                     PROPERTY SKIP_PRECOMPILE_HEADERS ON)
      endif()
    endforeach()
  endforeach()
endfunction()

get_property(operations DIRECTORY ${PROJECT_SOURCE_DIR}/operations PROPERTY BUILDSYSTEM_TARGETS)
set(fmt fmt/format.h fmt/ranges.h)
cubedock_precompile(cubedock_support cubedock_config cubedock_loader cubedock_memory
                    cubedock_execution cubedock_operation cubedock_api cubedock_tool_readers
                    ${operations} HEADERS ${fmt})
cubedock_precompile(cubedock_cpu HEADERS fmt/format.h)
cubedock_precompile(cubedock_vulkan HEADERS fmt/format.h)
cubedock_precompile(cubedock_cuda)
cubedock_precompile(cubedock_conform HEADERS ${fmt})
cubedock_precompile(cubedock_tool HEADERS ${fmt})
cubedock_precompile(test_config test_backends test_core test_cuda test_runtime test_vulkan
                    HEADERS ${fmt} catch2/catch_test_macros.hpp
                            catch2/matchers/catch_matchers_string.hpp)
