import runpy

from gpt2course import layout

uv_environment = runpy.run_path(str(layout.ROOT / "install.py"))["uv_environment"]


def test_uv_gets_pips_mirrors_and_the_environment_wins_over_a_file():
    given = uv_environment(
        ":env:.find-links='/a /b'\nglobal.find-links='/c'\n"
        "global.index-url='https://mirror.example/simple?a=b'\nglobal.timeout='9'\n"
    )
    assert given["UV_FIND_LINKS"] == "/a,/b"
    assert given["UV_INDEX_URL"] == "https://mirror.example/simple?a=b"
    assert "UV_EXTRA_INDEX_URL" not in given
