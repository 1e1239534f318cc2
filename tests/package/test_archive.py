"""The archive of `tools/dev package`, on a machine without the environment."""

import json
import os
import re
import shutil

from conftest import ROOT, headers_of

# What docs/install.md promises: glibc 2.28, and the runtime libraries of GCC 12.
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0)}
FROM_THE_MACHINE = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|vulkan))\.so\.\d")


def files(prefix, binary):
    found = [path for path in prefix.rglob("*") if path.is_file() and not path.is_symlink()]
    return [path for path in found if path.read_bytes().startswith(b"\x7fELF") == binary]


def test_binaries_need_only_what_the_archive_or_an_older_machine_has(prefix):
    shipped = {path.name for path in prefix.rglob("*.so*")}
    assert {"libcubedock.so", "libcubedock.so.0.1", "cubedock_cpu.so"} <= shipped
    assert not any(map(FROM_THE_MACHINE.fullmatch, shipped))
    for binary in files(prefix, binary=True):
        headers = headers_of(binary)
        for name in re.findall(r"NEEDED +(\S+)", headers):
            assert name in shipped or FROM_THE_MACHINE.fullmatch(name), binary
        for family, version in re.findall(rf" ({'|'.join(NEWEST)})_([\d.]+)", headers):
            assert tuple(map(int, version.split("."))) <= NEWEST[family], (binary, family)
        for rpath in re.findall(r"R(?:UN)?PATH +(.*)", headers):
            assert all(folder.startswith("$ORIGIN") for folder in rpath.split(":")), binary


def test_no_text_names_the_machine_that_built_it(prefix):
    for path in files(prefix, binary=False):
        for folder in ROOT, os.environ.get("CONDA_PREFIX", ROOT):
            assert f"{folder}/" not in path.read_text(), path


def test_headers_include_no_dependency(prefix):
    for header in files(prefix / "include", binary=False):
        for name in re.findall(r'#\s*include [<"](.+)[>"]', header.read_text()):
            assert "/" not in name or (prefix / "include" / name).exists(), header


def test_it_has_the_schema_and_a_notice_for_each_library(prefix):
    assert "properties" in json.loads((prefix / "share/cubedock/cubedock.schema.json").read_text())
    notices = (prefix / "share/doc/cubedock/THIRD-PARTY-NOTICES").read_text()
    owners = {"libfmt": "fmt", "libhwy": "Highway", "libtbb": "oneTBB", "libyaml-cpp": "yaml-cpp"}
    for library in (prefix / "lib/cubedock-third-party").iterdir():
        assert f"{owners[library.name.split('-cubedock.')[0]]}: Copyright" in notices
    for compiled_in in "CLI11", "Xbyak":
        assert f"\n{compiled_in}\n" in notices


def test_a_program_keeps_its_own_libraries_of_the_names_that_we_ship(prefix, outside):
    """Its stand-ins have none of the real libraries' symbols, and it loads them before or after."""
    outside.require("gcc")
    shipped = (prefix / "lib/cubedock-third-party").iterdir()
    names = [library.name.replace("-cubedock", "") for library in shipped]
    assert "libtbb.so.12" in names
    (outside.folder / "own.c").write_text("int own(void) { return 7; }")
    for name in names:
        outside.run("gcc", "-shared", "-fPIC", "own.c", "-o", name, f"-Wl,-soname,{name}")
    ours = [str(prefix / "lib" / name) for name in ("libcubedock.so", "cubedock/cubedock_cpu.so")]
    shutil.copy(ROOT / "tests/package/load_all.c", outside.folder)
    outside.run("gcc", "load_all.c", "-ldl", "-Wl,-rpath,$ORIGIN")
    for order in names + ours, ours + names:
        assert outside.run("./a.out", *order).split() == names


def test_programs_build_with_the_cmake_package(prefix, outside, consumer):
    outside.build(consumer, f"-DCMAKE_PREFIX_PATH={prefix}")
    outside.run("build/first_program")
    printed = outside.run("build/crossing")
    assert "cubedock_cpu.so" in printed
    assert re.search("caught the library's: .*abacus", printed)
    assert "caught its own" in printed


def test_a_program_builds_with_pkg_config(prefix, outside, consumer):
    outside.require("g++", "pkg-config")
    page = (ROOT / "docs/install.md").read_text()
    (commands,) = re.findall(r"```sh\n(export PKG_CONFIG_PATH=.*?)```", page, re.DOTALL)
    shutil.copy(consumer / "first_program.cpp", outside.folder / "app.cpp")
    outside.run("bash", "-ec", commands.replace("PREFIX", '"$PREFIX"'), PREFIX=str(prefix))
    outside.run(outside.folder / "a.out", cwd="/")


def test_the_mpi_component_is_found_or_says_what_it_lacks(prefix, outside):
    configure = "cmake", "-S", prefix / "share/cubedock/examples/mpi", "-B", "build"
    configure += (f"-DCMAKE_PREFIX_PATH={prefix}",)
    # With the environment's compiler, since the system need not have an MPI.
    printed = outside.run(*configure, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", status=1, **os.environ)
    assert "needs an MPI" in printed
    outside.run(*configure, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=OFF", **os.environ)
    outside.run("cmake", "--build", "build", "--target", "sharded_layers", **os.environ)
    alone = {**os.environ, "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    assert "y = 8009" in outside.run("build/sharded_layers", "cpu", **alone)


def test_a_moved_prefix_finds_its_plugins_and_says_where_it_looked(prefix, outside):
    moved = shutil.copytree(prefix, outside.folder / "my programs, löcal", symlinks=True)
    link = outside.folder / "cubedock"
    link.symlink_to(moved / "bin/cubedock")
    plugins = json.loads(outside.run(link, "devices", "--json", cwd="/"))["plugins"]
    (cpu,) = (plugin for plugin in plugins if plugin["name"] == "cpu")
    assert (cpu["status"], cpu["path"]) == ("loaded", str(moved / "lib/cubedock/cubedock_cpu.so"))

    for plugin in (moved / "lib/cubedock").iterdir():
        plugin.unlink()
    printed = outside.run(link, "kernels", status=1, cwd="/")
    assert "no backend plugin was found" in printed
    assert str(moved / "lib/cubedock") in printed
