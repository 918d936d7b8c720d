cmake_minimum_required(VERSION 3.26...4.0)
project(widemargin LANGUAGES CXX)

option(WIDEMARGIN_WERROR "Treat compiler warnings as errors" OFF)
option(WIDEMARGIN_PYTHON "Build the Python extension; otherwise a program that checks the core" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "widemargin needs GCC's vector extensions: use clang-cl on Windows")
endif()

# clang-cl takes GCC's options behind a prefix.
function(add_gnu_options target)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND "/clang:")
  endif()
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

# Fused multiply-adds are written out where they are wanted, so that K[i, j] equals K[j, i].
function(configure_core_target target)
  target_include_directories(${target} PUBLIC csrc)
  add_gnu_options(${target} -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${WIDEMARGIN_WERROR})
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/*.cpp)
file(GLOB simd_units CONFIGURE_DEPENDS csrc/simd/*_unit.cpp)
list(REMOVE_ITEM core_sources ${simd_units})

find_package(Threads REQUIRED)
add_library(core STATIC ${core_sources})
configure_core_target(core)
target_link_libraries(core PUBLIC Threads::Threads)

function(add_instruction_set name)
  add_library(simd_${name} OBJECT ${simd_units})
  configure_core_target(simd_${name})
  add_gnu_options(simd_${name} ${ARGN})
  target_compile_definitions(simd_${name} PRIVATE WIDEMARGIN_UNIT_ISA=${name})
  target_sources(core PRIVATE $<TARGET_OBJECTS:simd_${name}>)
endfunction()

# Ask the compiler for its target: the host's name is wrong in a cross build.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGET_IS_X86)
check_cxx_symbol_exists(__aarch64__ "" TARGET_IS_ARM)
add_instruction_set(baseline)
if(TARGET_IS_X86)
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
elseif(TARGET_IS_ARM)
  add_instruction_set(neon -DWIDEMARGIN_NEON)
endif()

if(WIDEMARGIN_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
  file(GLOB bridge_sources CONFIGURE_DEPENDS src/widemargin/_bridge/*.pxi src/widemargin/_bridge/*.pyx)
  add_custom_command(
    OUTPUT _core.cpp
    COMMAND Python::Interpreter -m cython --cplus -3 -o ${CMAKE_CURRENT_BINARY_DIR}/_core.cpp
            --module-name widemargin._core
            ${CMAKE_CURRENT_SOURCE_DIR}/src/widemargin/_bridge/_core.pyx
    DEPENDS ${bridge_sources}
    VERBATIM)
  python_add_library(_core MODULE ${CMAKE_CURRENT_BINARY_DIR}/_core.cpp WITH_SOABI USE_SABI 3.11)
  target_link_libraries(_core PRIVATE core)
  install(TARGETS _core LIBRARY DESTINATION widemargin)
else()
  file(GLOB check_sources CONFIGURE_DEPENDS tests/native/*.cpp)
  add_executable(check ${check_sources})
  configure_core_target(check)
  target_link_libraries(check PRIVATE core)
endif()
