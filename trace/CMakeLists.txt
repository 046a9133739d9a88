add_subdirectory(data)
add_subdirectory(format)
add_subdirectory(model)
add_subdirectory(script)
