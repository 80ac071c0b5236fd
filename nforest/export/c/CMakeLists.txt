# Exported by nforest. In your project:
#
#     add_subdirectory(THIS_FOLDER)
#     target_link_libraries(your_program PRIVATE nforest::nforest)
#
# NFOREST_MODEL is then the path of model.bin. Built by itself, this folder also gives `example`.

cmake_minimum_required(VERSION 3.19)
project(nforest LANGUAGES C)
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" alone)
if(alone AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(NFOREST_ARCH "" CACHE STRING "Flags for the processor, such as -march=native or -mavx2")
separate_arguments(arch NATIVE_COMMAND "${NFOREST_ARCH}")

# The source is the same for every model, so a project with several exports builds it once.
if(NOT TARGET nforest)
  add_library(nforest STATIC nforest.c)
  add_library(nforest::nforest ALIAS nforest)
  target_include_directories(nforest PUBLIC "${PROJECT_SOURCE_DIR}")
  target_compile_options(nforest PRIVATE ${arch})
  set_target_properties(nforest PROPERTIES C_STANDARD 99 POSITION_INDEPENDENT_CODE ON)
  if(NOT MSVC)
    # Fused products would make the points depend on the processor. Unoptimised, it is many times
    # slower, which only a debug build should be.
    target_compile_options(
      nforest PRIVATE -fno-fast-math -ffp-contract=off $<$<NOT:$<CONFIG:Debug,MinSizeRel>>:-O3>)
    target_link_libraries(nforest PRIVATE m)
  endif()
endif()

if(alone)
  add_executable(example example.c)
  target_link_libraries(example PRIVATE nforest::nforest)
  add_custom_command(
    TARGET example POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
            "${PROJECT_SOURCE_DIR}/model.bin" "$<TARGET_FILE_DIR:example>")
else()
  set(NFOREST_MODEL "${PROJECT_SOURCE_DIR}/model.bin" PARENT_SCOPE)
endif()
