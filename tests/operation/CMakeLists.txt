# A toy operation, added as CONTRIBUTING.md says, in a second build of the library. The test
# cli.operations runs the command on that.
cubedock_add_operation(transpose)
cubedock_add_library(cubedock-test-toy SHARED)

# Under the library's own name, it takes that one's place when it is preloaded.
set_target_properties(cubedock-test-toy PROPERTIES NO_SONAME ON)
target_link_options(cubedock-test-toy PRIVATE LINKER:-soname,$<TARGET_SONAME_FILE_NAME:cubedock>)
