import runpy
import subprocess
import sys

from gpt2course import layout

INSTALL = runpy.run_path(str(layout.ROOT / "install.py"))


def test_uv_gets_pips_mirrors_and_the_environment_wins_over_a_file():
    given = INSTALL["uv_environment"](
        ":env:.find-links='/a /b'\nglobal.find-links='/c'\n"
        "global.index-url='https://mirror.example/simple?a=b'\nglobal.timeout='9'\n"
    )
    assert given["UV_FIND_LINKS"] == "/a,/b"
    assert given["UV_INDEX_URL"] == "https://mirror.example/simple?a=b"
    assert "UV_EXTRA_INDEX_URL" not in given


def test_linux_gets_pytorchs_cpu_build_unless_it_has_a_mirror_or_benchmarks_to_run(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    choices, cpu = INSTALL["torch_choices"], ["--torch-backend", "cpu"]
    assert choices([], {}) == choices(["gpu"], {}) == choices(["dev"], {}) == [cpu, []]
    assert cpu not in choices([], {"UV_FIND_LINKS": "/a"}) + choices(["gpu", "dev"], {})


def test_make_lab_installs_no_tools_and_fetches_no_data():
    def commands(target):
        make = ["make", "--dry-run", "--always-make", target, "GPU="]
        return subprocess.run(make, cwd=layout.ROOT, capture_output=True, text=True).stdout

    assert "install.py" in commands("lab") and "gpt2course lab" in commands("lab")
    for rest in ("book dev", "gpt2course data"):
        assert rest not in commands("lab") and rest in commands("test")
