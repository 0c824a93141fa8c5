# Configured by scripts/addon.mts, which builds ISA-L and sets ISAL_* and SHARDSMITH_ARCH. Run "npm run build:addon".
cmake_minimum_required(VERSION 3.18)
project(shardsmith CXX)

option(SHARDSMITH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(SHARDSMITH_INTRINSICS "" CACHE FILEPATH "A header that stands in for the x86 intrinsics, to test them on any CPU")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
string(APPEND CMAKE_CXX_FLAGS " $ENV{CXXFLAGS}")  # cmake-js overrides CMake's own reading of them.
find_package(Threads REQUIRED)

if(MSVC)
  add_compile_options(/EHsc)
else()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  add_compile_options(-Wall -Wextra)
endif()
if(SHARDSMITH_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# Everything that does not know about Node.
add_library(engine STATIC
  native/backends.cc native/crc32c.cc native/job.cc native/passes.cc native/plan.cc native/pool.cc
  native/kernels/isal.cc)
target_include_directories(engine PUBLIC native PRIVATE "${ISAL_INCLUDE_DIR}")
target_link_libraries(engine PUBLIC "${ISAL_LIBRARY}" Threads::Threads)

# Compiles a kernel for its own instruction set. Only backends.cc, after asking the CPU, leads to it.
function(add_kernel name source)
  cmake_parse_arguments(KERNEL "" "" "GNU;MSVC" ${ARGN})
  add_library(${name} OBJECT native/kernels/${source})
  target_include_directories(${name} PRIVATE native)
  target_sources(engine PRIVATE $<TARGET_OBJECTS:${name}>)
  if(SHARDSMITH_INTRINSICS)
    target_compile_definitions(${name} PRIVATE SHARDSMITH_INTRINSICS="${SHARDSMITH_INTRINSICS}")
    target_compile_options(${name} PRIVATE -O1 -Wno-psabi)
  elseif(MSVC)
    target_compile_options(${name} PRIVATE ${KERNEL_MSVC})
  else()
    target_compile_options(${name} PRIVATE ${KERNEL_GNU})
  endif()
  # The kernels are ordered by hand to fit the registers, and these passes of GCC's make them spill. Its own AVX-512
  # headers set off the warning.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${name} PRIVATE
      -fno-tree-vectorize -fno-tree-pre -fno-tree-reassoc -fno-tree-ter -fno-schedule-insns -Wno-maybe-uninitialized)
  endif()
endfunction()

if(SHARDSMITH_ARCH STREQUAL "x64" OR SHARDSMITH_INTRINSICS)
  set(gfni -mgfni -mpclmul -mvpclmulqdq)
  add_kernel(gfni512 gfni512.cc GNU -mavx512f -mavx512bw ${gfni} MSVC /arch:AVX512)
  add_kernel(gfni256 gfni256.cc GNU -mavx2 ${gfni} MSVC /arch:AVX2)
  add_kernel(avx512 avx512.cc GNU -mavx512f -mavx512bw MSVC /arch:AVX512)
  add_kernel(avx2 avx2.cc GNU -mavx2 MSVC /arch:AVX2)
  target_compile_definitions(engine PRIVATE SHARDSMITH_X86_KERNELS $<$<BOOL:${SHARDSMITH_INTRINSICS}>:SHARDSMITH_EMULATED>)
elseif(SHARDSMITH_ARCH STREQUAL "arm64" AND NOT MSVC)
  add_kernel(neon-sha3 neon.cc GNU -march=armv8.2-a+crc+sha3 -DSHARDSMITH_SHA3)
  add_kernel(neon neon.cc GNU -march=armv8-a+crc)
  target_compile_definitions(engine PRIVATE SHARDSMITH_ARM_KERNELS)
endif()

add_executable(kernel-check EXCLUDE_FROM_ALL test/native/kernel_check.cc)
set_target_properties(kernel-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/$<CONFIG>")
target_link_libraries(kernel-check PRIVATE engine)

add_library(shardsmith SHARED native/addon.cc native/background.cc native/call.cc ${CMAKE_JS_SRC})
set_target_properties(shardsmith PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(shardsmith SYSTEM PRIVATE ${CMAKE_JS_INC})
target_link_libraries(shardsmith PRIVATE engine ${CMAKE_JS_LIB})
# Without the last, ending a worker thread in mid-call aborts the process.
target_compile_definitions(shardsmith PRIVATE
  ISAL_VERSION="${ISAL_VERSION}" NAPI_VERSION=8 NODE_ADDON_API_CPP_EXCEPTIONS NODE_ADDON_API_CPP_EXCEPTIONS_ALL
  NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)

if(MSVC)
  execute_process(COMMAND "${CMAKE_AR}" "/def:${CMAKE_JS_NODELIB_DEF}" "/out:${CMAKE_JS_NODELIB_TARGET}"
                          ${CMAKE_STATIC_LINKER_FLAGS})
elseif(APPLE)
  target_link_options(shardsmith PRIVATE "LINKER:-exported_symbol,_napi_register_module_v1")
else()
  # Node 20 exports a gf_mul of its own, and the loader would bind ISA-L's calls to that.
  target_link_options(shardsmith PRIVATE "LINKER:--exclude-libs,ALL" "LINKER:-z,noexecstack")
endif()
