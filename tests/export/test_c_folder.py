"""The exported folder as people use it: the command, the Makefile, the examples and the page."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from c_cases import TERMS
from drivers import STRICT, call, need
from helpers import RELEASED, ROOT, distance, python

from nforest.export.c_folder import write_c
from nforest.export.examples import write_photo
from nforest.native import packing

SERVED = ("nforest.wasm", "nforest.mjs", "binding.mjs", "inputs.mjs")


def test_the_examples_print_each_shape_once(export, commands, faces, crowd, folder):
    need("cc", "nm")
    commands("wasm")
    call("make", "-C", export, "example", f"CPPFLAGS={STRICT}")
    assert not {"b", "B", "C", "D"} & set(call("nm", "-P", export / "nforest.o").split())
    write_photo(Path("grey.pgm"), crowd[..., 1])
    Path("colour.ppm").write_bytes(b"P6 # a comment\n640 480\n255\n" + crowd.tobytes())
    Path("cut.pgm").write_bytes(Path("grey.pgm").read_bytes()[:-1])
    box = [56, 88, 204, 244]
    cases = {("grey.pgm", "2"): faces.find(crowd[..., 1]), ("colour.ppm",): faces.find(crowd)}
    cases["colour.ppm", "1", *map(str, box)] = faces.predict(crowd, box)
    for program in ([export / "example"], ["node", export / "example.mjs"]):
        for arguments, expected in cases.items():
            points = np.loadtxt(call(*program, *arguments).splitlines(), ndmin=2)
            assert distance(points.reshape(expected.points.shape), expected.points) < 0.1
        for arguments in ([], ["cut.pgm"], ["a.jpg"], ["absent.pgm"], ["grey.pgm", "none"]):
            done = subprocess.run([*program, *arguments], capture_output=True, text=True)
            assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)


def test_the_manuals_code_builds_and_runs(export, commands):
    need("cc")
    commands("wasm")
    page = (ROOT / "docs/guide/export.md").read_text(encoding="utf-8")
    code = dict(re.findall(r"^```(c|js)\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    check = "cc", "-std=c99", *STRICT.split(), "-fsyntax-only", "-I.", "-xc", "-"
    call(*check, input=code["c"], cwd=export)
    assert call("node", "--input-type=module", input=code["js"], cwd=export) == ""


JAVASCRIPT = """
const model = await (await import(process.argv[1])).load();
const image = { data: new Uint8ClampedArray(400), width: 10, height: 10 };
const attempts = [
  () => model.find({ ...image, width: 7 }),
  () => model.find({ ...image, channels: 4, height: 11 }),
  () => model.find({ ...image, data: new Float32Array(100) }),
  () => model.find(image, { min_score: 0.2 }),
  () => model.find(image, { minScore: NaN }),
  () => model.fit(image, [1, 1, 9, 9]),
  () => model.refit(image, [[1, 2]]),
];
const problems = attempts.map((attempt) => { try { attempt(); } catch (e) { return e.message; } });
console.log(JSON.stringify({ ...model, problems, blank: model.find(image) }));
"""


def test_javascript_tells_of_the_model_and_checks_its_own_types(export, commands, faces):
    commands("wasm")
    module = (export / "nforest.mjs").as_uri()
    seen = json.loads(call("node", "--input-type=module", "-e", JAVASCRIPT, module))
    words = "channels", "needs 440", "Uint8Array", "min_score", "minScore", "of 4", "of 136"
    assert all(word in problem for word, problem in zip(words, seen.pop("problems"), strict=True))
    scheme = {"names": list(faces.scheme.names), "groups": faces.scheme.groups}
    assert seen == scheme | {
        "landmarks": 68,
        "domains": 0,
        "finds": True,
        "face": True,
        "connections": faces.scheme.connections,
        "terms": TERMS,
        "blank": [],
    }


CPP = """#include <cstdio>
#include "nforest.h"
int main() { std::printf("%s: %s", MODEL, nf_message(NF_OK)); }
"""
CMAKE = """cmake_minimum_required(VERSION 3.19)
project(app CXX)
add_subdirectory(another)
add_subdirectory(model)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE nforest::nforest)
target_compile_definitions(app PRIVATE MODEL="${NFOREST_MODEL}")
"""


def test_cmake_builds_the_example_and_a_program_of_ones_own(export, faces, face, folder):
    need("cmake", "cc", "c++")
    write_photo(Path("face.ppm"), face)
    shutil.copytree(export, "app/model")
    shutil.copytree(export, "app/another")
    Path("app/main.cpp").write_text(CPP)
    Path("app/CMakeLists.txt").write_text(CMAKE)
    for source, build in (export, "alone"), ("app", "mine"):
        call("cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Debug")
        call("cmake", "--build", build)
    points = np.loadtxt(call("alone/example", "face.ppm").splitlines()).reshape(-1, 2)
    assert distance(points, faces.find(face).points[0]) < 0.1
    assert call("mine/app") == f"{folder}/app/model/model.bin: no error"


def test_the_command_checks_its_export_and_replaces_only_its_own(folder, cli):
    need("cc")
    arguments = "export", f"model={RELEASED / 'ccl.npz'}", "format=c", "output=c-export"
    status, out, _ = cli(*arguments)
    assert status == 0 and "the export's points are 0.0" in out
    assert "exists" in cli(*arguments)[2]
    Path("c-export/mine.c").write_text("int mine;\n")
    assert cli(*arguments, "overwrite=true")[0] == 0 and Path("c-export/mine.c").exists()


def test_the_files_that_a_site_serves_need_no_others(export, commands, folder):
    commands("wasm")
    for name in (*SERVED, "model.bin"):
        shutil.copy(export / name, folder)
    code = 'import { load } from "./nforest.mjs"; console.log((await load()).landmarks)'
    assert call("node", "--input-type=module", input=code) == "68\n"
    assert sum((export / name).stat().st_size for name in SERVED) < 100_000


def test_exporting_needs_no_compiler_and_no_torch(folder, faces):
    code = "import sys; sys.modules['torch'] = None; import nforest.cli.main as m; "
    code += "sys.exit(m.main(['export', 'model=face68', 'format=c', 'output=out']))"
    assert "was not run" in python("-c", code, env=os.environ | {"PATH": ""}).stdout
    assert Path("out/TERMS.txt").read_text().strip() == faces.spec.terms
    assert Path("out/model.bin").read_bytes() == packing.model_bin(faces.spec)


def test_make_finds_the_exporters_compiler_or_says_how_to_get_one(faces, folder):
    need("make")
    write_c(faces, folder / "out")
    command = [shutil.which("make"), "-C", "out", "--dry-run", "wasm"]
    assert f"{sys.executable}' -m ziglang" in call(*command, env={"PATH": str(folder)})
    Path("out/exporter.mk").unlink()
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(folder)})
    assert done.returncode and "pip install ziglang" in done.stderr


def test_learned_descriptors_are_refused(folder, cli):
    status, _, err = cli("export", f"model={RELEASED}/gnf_cnn.npz", "format=c", "output=out")
    assert status == 1 and "gnf_cnn" in err and "format=module" in err and not Path("out").exists()
