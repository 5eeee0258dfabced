"""Builds a C++ program on an installed ge_prof, as docs/c.md says to."""

import subprocess

from isolation import environment

PROGRAM = """
#include <ge_prof.hpp>
int main() { ge_prof::Range range("x"); return std::puts(ge_prof_version()) < 0; }
"""
PROJECT = """
cmake_minimum_required(VERSION 3.10)
project(user CXX)
find_package(ge_prof 0.2 REQUIRED)
add_executable(main main.cpp)
target_link_libraries(main ge_prof::ge_prof)
"""
SCRIPTS = {
    "pkg-config": 'export PKG_CONFIG_PATH="$lib/pkgconfig"; '
    "c++ main.cpp $(pkg-config --cflags --libs ge_prof) -o main",
    "cmake": 'cmake -S . -B . -DCMAKE_PREFIX_PATH="$lib/cmake" >&2 && cmake --build . >&2',
}


def version_through(tool, lib, folder):
    (folder / "main.cpp").write_text(PROGRAM)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    script, env = f"{SCRIPTS[tool]} && ./main", environment({"lib": lib})
    return subprocess.check_output(["sh", "-c", script], cwd=folder, env=env, text=True).strip()
