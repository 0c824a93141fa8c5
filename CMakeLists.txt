# Configured by scripts/addon.mts, which builds ISA-L and sets ISAL_* and SHARDSMITH_ARCH. Run "npm run build:addon".
cmake_minimum_required(VERSION 3.18)
project(shardsmith CXX)

option(SHARDSMITH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
string(APPEND CMAKE_CXX_FLAGS " $ENV{CXXFLAGS}")
find_package(Threads REQUIRED)

if(MSVC)
  add_compile_options(/EHsc)
else()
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
