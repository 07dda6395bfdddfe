import re

import pytest

from gpt2lib import train
from gpt2lib.training.settings import parse_flags

# llm.c's flag, our long name, llm.c's default (None where ours is found at run time), a value.
LLMC = [
    ("-i", "train-data", None, "a*.bin"),
    ("-j", "val-data", None, "b.bin"),
    ("-e", "model", None, "d12"),
    ("-o", "output", None, "elsewhere"),
    ("-n", "checkpoint-every", 0, 5),
    ("-nk", "keep", 0, 2),
    ("-nm", "permanent-every", 0, 10),
    ("-y", "resume", 0, 1),
    ("-lg", "report-every", -1, 3),
    ("-b", "batch-size", 4, 8),
    ("-t", "sequence-length", 1024, 64),
    ("-d", "total-batch", -1, 512),
    ("-x", "steps", -1, 7),
    ("-k", "schedule", "cosine", "wsd"),
    ("-l", "learning-rate", 3e-4, 0.01),
    ("-u", "warmup", 0, 3),
    ("-q", "final-fraction", 1, 0.1),
    ("-c", "weight-decay", 0, 0.1),
    ("-sl", "skip-loss", 0, 2.5),
    ("-sg", "skip-norm", 0, 3.5),
    ("-v", "val-every", 20, 5),
    ("-m", "val-batches", 20, 2),
    ("-s", "sample-every", 20, 0),
    ("-g", "sample-length", 64, 9),
    ("-h", "hellaswag", 0, 1),
    ("-a", "overfit", 0, 1),
    ("-f", "tf32", 1, 0),
    ("-w", "master-weights", 1, 0),
    ("-ge", "gelu-fusion", 0, 2),
    ("-r", "recompute", 1, 2),
    ("-z", "zero", 0, 1),
    ("-pn", "world-size", None, 4),
    ("-pr", "rank", None, 3),
    ("-pg", "gpus-per-node", 8, 2),
    ("-pi", "meet-by", "mpi", "fs"),
    ("-ps", "address", "", "127.0.0.1"),
    ("-pf", "meeting-folder", "", "here"),
]


def test_each_of_llmcs_flags_has_its_default_and_a_long_name_that_help_shows(toy):
    shown, defaults = toy.command(train.main, "--help").out, vars(parse_flags([]))
    for short, long, default, value in LLMC:
        name = long.replace("-", "_")
        assert defaults[name] == default, long
        for flag in (short, f"--{long}"):
            parsed = vars(parse_flags(["-o", "run", flag, str(value)]))
            assert parsed == defaults | {"output": "run", name: value}, flag
        assert re.search(f"{short}\\b.*--{long} ", shown)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-pm tcp", "no flag -pm"),
        ("-os", "no flag -os"),
        ("--batch 4", "--batch"),
        ("stray", "stray"),
        ("-b", "expected one argument"),
        ("-b 0", "at least 1"),
        ("-b four", "four"),
        ("-l nan", "nan"),
        ("-k step", "cosine"),
        ("-z 2", "stage 2"),
        ("-y 1", "give -o"),
        ("-n 5", "give -o"),
    ],
)
def test_an_unknown_flag_or_a_bad_value_is_an_error(toy, words, said):
    assert said in toy.train(words, status=2).err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-d 24", "not a multiple of the 16 tokens"),
        ("-t 13", "12 positions"),
        ("-b 100", "too short for one batch"),
        ("-i nothing_*.bin", "no file matches"),
        ("-e nothing.bin", "no such model"),
        ("-e d13", "describes no model"),
        ("--precision bf16", "needs --device cuda"),
        ("--device cpu --ops own", "'plain' or 'fast'"),
        ("-h 1 --hellaswag-data nothing.bin", "nothing.bin: no such file"),
        ("-pn 2", "no launcher"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_the_first_step(toy, words, said):
    printed = toy.train(words, status=1)
    assert said in printed.err and "loss" not in printed.out
