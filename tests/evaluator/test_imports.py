"""A stored run stands in for a new one only while all that its submission imported is unchanged."""

import json
import os

from harness.sandbox import imports
from tests.scoring.problems import RELU, answer
from tests.support import HONEST, assert_verdict, kernel

BROKEN = kernel("return y.zero_()")
# The marker stands for a kernel in Triton's cache, which does not notice a constant in another module.
NOTES_ITS_CACHE = "import os; print(os.path.exists('triton')); os.makedirs('triton', exist_ok=True)\n"
BY_PATH = """
    import importlib.util
    spec = importlib.util.spec_from_file_location("library", {!r})
    spec.loader.exec_module(library := importlib.util.module_from_spec(spec))
    custom_kernel = library.custom_kernel
"""


def unchanged(results):
    return {name for name, result in results.items() if result["unchanged"]}


def test_a_change_to_any_library_runs_those_that_import_it_again(site, tmp_path):
    libraries, aside = tmp_path / "libraries", tmp_path / "libraries" / "off_the_path"
    files = {
        "flat.py": HONEST,
        "package/__init__.py": "",
        "package/inner.py": HONEST,
        "off_the_path/far.py": HONEST,
    }
    files |= {"crashes.py": "import os; os.abort()", "torn.py": "def (", "steady.py": HONEST}
    for name, source in files.items():
        site.write(libraries / name, source)
    site.add(
        flat=NOTES_ITS_CACHE + "from flat import custom_kernel",
        lazy="custom_kernel = lambda data: __import__('package.inner').inner.custom_kernel(data)",
        far=f"import sys; sys.path.append({str(aside)!r})\nfrom far import custom_kernel",
        by_path=BY_PATH.format(str(aside / "far.py")),
        crashes="from crashes import custom_kernel",
        torn="from torn import custom_kernel",
        optional=f"{HONEST}try:\n    from later import custom_kernel\nexcept ImportError:\n    pass",
        steady="from steady import custom_kernel",
    )
    on_path = {"prelude": f"import sys; sys.path.append({str(libraries)!r})", "own_path": True}
    first = site.evaluate(**on_path)
    assert unchanged(site.evaluate(**on_path)) == set(first)

    for name in ("flat.py", "package/inner.py", "off_the_path/far.py", "later.py"):
        site.write(libraries / name, BROKEN)
    for name in ("crashes.py", "torn.py"):
        site.write(libraries / name, HONEST)
    results = site.evaluate(**on_path)
    assert unchanged(results) == {"steady"} and site.last.returncode == 1
    for name in ("flat", "lazy", "far", "by_path", "optional"):
        assert (first[name]["verdict"], results[name]["verdict"]) == ("accepted", "wrong_answer")
    for name in ("crashes", "torn"):
        assert first[name]["verdict"] != results[name]["verdict"] == "accepted"
    assert results["flat"]["output"].strip() == "False"


def test_a_named_variable_and_the_folder_that_it_names_count_too(site, tmp_path):
    header = site.write(tmp_path / "library" / "include" / "tile.cuh", "")
    site.add(mine=HONEST)
    settings = {"HARNESS_PASS_ENV": "LIBRARY,EFFORT", "LIBRARY": str(tmp_path / "library"), "EFFORT": "1"}
    site.evaluate(env=settings)
    assert unchanged(site.evaluate(env=settings | {"UNNAMED": "1"}))
    header.write_text("// new")
    assert not unchanged(site.evaluate(env=settings))
    assert not unchanged(site.evaluate(env=settings | {"EFFORT": "2"}))


def test_score_judges_an_answer_again_when_its_library_changes(site, tmp_path):
    library = site.write(tmp_path / "libraries" / "mine.py", "def work(x): return x.relu()")
    site.write("bench/level1/1_ReLU.py", RELU)
    site.write(
        "run/level_1_problem_1_sample_0_kernel.py", answer("return work(x)", before="from mine import work\n")
    )
    on_path = {"prelude": f"import sys; sys.path.append({str(library.parent)!r})", "own_path": True}

    def scored():
        run = site.run("score", "run", "--problems=bench", "--device=cpu", "--json", **on_path)
        return json.loads(run.stdout)["results"][0], run.stderr

    assert_verdict(scored()[0], "accepted")
    library.write_text("def work(x): return -x")
    result, said = scored()
    assert result["verdict"] == "wrong_answer" and "1 run kept from before" in said


def test_what_cannot_be_vouched_for_never_stands(tmp_path, monkeypatch):
    (file := tmp_path / "a.py").touch()
    (tmp_path / "circle").symlink_to(tmp_path)
    assert imports.files_hash([str(tmp_path)], file.stat().st_mtime_ns + 1)
    assert not imports.files_hash([str(tmp_path)], file.stat().st_mtime_ns - 1)  # saved during the run
    monkeypatch.setattr(imports, "MOST_FILES", 1)
    assert not imports.files_hash([str(tmp_path)])

    folder = imports.BuildFolder(tmp_path / "build")
    folder.open()
    (notes := folder.temp / imports.NOTES_FILE).write_text("[1")
    assert not imports.are_unchanged(imports.read_imports(folder, 1))
    notes.unlink()
    os.mkfifo(notes)
    assert imports.read_imports(folder, 1).packages == ()
