import os
import sys

import pytest

from gpt2course import cli
from gpt2lib import export, generate, test, train


@pytest.mark.parametrize("main", [train.main, generate.main, export.main, test.main, cli.main])
@pytest.mark.parametrize("buffering", [1, 1 << 16])
def test_a_command_whose_reader_has_gone_ends_in_silence(main, buffering, monkeypatch, capsys):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w", buffering) as pipe:  # closing it flushes, as Python does on exit
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as leaving:
            patch.setattr(sys, "stdout", pipe)
            main(["--help"])
        assert leaving.value.code == 141
    assert capsys.readouterr().err == ""
