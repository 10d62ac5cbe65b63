# cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure
cmake_minimum_required(VERSION 3.20)
project(account C)
enable_testing()

find_package(Threads REQUIRED)
find_program(JOSTLE jostle REQUIRED)

add_executable(plain_test account.c plain_test.c)
target_compile_options(plain_test PRIVATE -g)
target_link_libraries(plain_test Threads::Threads)

add_test(NAME never_overdrawn COMMAND ${JOSTLE} run --runs 500 -- $<TARGET_FILE:plain_test>)
