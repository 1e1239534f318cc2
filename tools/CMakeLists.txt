add_subdirectory(conform)
add_subdirectory(cli)
add_subdirectory(peers)
