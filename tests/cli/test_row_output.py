"""The one writer of the commands' tables of rows."""

import json
import sys
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import rbm_pgm as rp
from rbm_pgm.cli.main import main
from rbm_pgm.cli.rows import check_row_file, save_rows, write_rows

CELLS = np.array([[0, 1 / 3, 1], [1e-300, 1, -np.inf]])


def options(output=None, json=False):
    return Namespace(output=output and str(output), json=json)


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.txt", "a.csv.gz"])
def test_text_keeps_every_digit_and_the_names(name, tmp_path):
    names = ["a,b", 'c"%d', "é?"]
    write_rows(options(tmp_path / name), names, CELLS)
    separator = "\t" if name.endswith("TSV") else ","
    frame = pd.read_csv(tmp_path / name, sep=separator, dtype=str)
    assert list(frame) == names
    assert np.array_equal(frame.map(float), CELLS)


def test_many_rows_of_bits_are_read_back(tmp_path):
    bits = np.random.default_rng(0).integers(0, 2, (100_000, 3), dtype=np.int32)
    for name in ("a.csv", "a.npy"):
        write_rows(options(tmp_path / name), "abc", bits)
        assert np.array_equal(rp.load_data(tmp_path / name), bits)


def test_names_are_never_formulas_and_are_escaped_only_for_a_terminal(capsys, monkeypatch):
    names, cells = ["=1+1", " @x", "\x1b[2J", "prix\xa0net"], np.array([[0, 1, 0, 1]])
    write_rows(options(), names, cells)
    assert capsys.readouterr().out == '"\'=1+1","\' @x","\x1b[2J","prix\xa0net"\n0,1,0,1\n'
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_rows(options(), names[2:], cells[:, 2:])
    assert capsys.readouterr().out == "\\x1b[2J,prix\xa0net\n0,1\n"


AWKWARD = st.sampled_from(["yes", "n", "NA", "0", "1", "2", "-1", "# a", "'=a", "a", "A", "a "])
NAMES = st.text(" \t\r\n\xa0\ufeff\x00\x1b#'\",;|=-é01ay", min_size=1, max_size=4) | AWKWARD


@settings(max_examples=150)
@given(names=st.lists(NAMES, min_size=1, max_size=4, unique=True), rows=st.integers(1, 3))
@pytest.mark.parametrize("ending", ["csv", "tsv"])
def test_any_name_reads_back_as_itself(tmp_path, ending, names, rows):
    cells, path = np.eye(rows, len(names), dtype=int), tmp_path / f"a.{ending}"
    save_rows(str(path), names, cells)
    rbm = rp.RBM.random(len(names), 1, rng=0).replace(visible_names=names)
    for frame in (rp.load_data(path), rp.load_data(path, units=rbm)):
        assert (list(map(str, frame.columns)), frame.to_numpy().tolist()) == (names, cells.tolist())


def test_redirected_output_is_utf8_whatever_the_locale(tmp_path, monkeypatch):
    """As on Windows, where it has the locale's encoding and other line ends."""
    rbm = rp.RBM.random(3, 1, rng=0).replace(visible_names=["prix\xa0net", "温度", "a\nb"])
    rp.save(rbm, tmp_path / "m.npz")
    np.save(tmp_path / "d.npy", np.eye(3))
    with open(tmp_path / "out.csv", "w", encoding="cp1252", newline="\r\n") as redirected:
        monkeypatch.setattr(sys, "stdout", redirected)
        assert main(["impute", str(tmp_path / "m.npz"), str(tmp_path / "d.npy")]) == 0
    monkeypatch.undo()
    assert tuple(rp.load_data(tmp_path / "out.csv").columns) == rbm.visible_names
    assert main(["score", str(tmp_path / "m.npz"), str(tmp_path / "out.csv")]) == 0


def test_json_holds_the_rows_or_names_their_file(capsys, tmp_path):
    write_rows(options(json=True), ["=a"], np.array([[0.5]]), {"exact": True})
    assert json.loads(capsys.readouterr().out) == {
        "exact": True,
        "columns": ["=a"],
        "rows": [[0.5]],
    }
    write_rows(options(tmp_path / "a.csv", json=True), ["a"], np.array([[0.5]]))
    assert json.loads(capsys.readouterr().out)["output"] == str(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.npz", "a.npy.gz", "a"])
def test_other_endings_are_refused(name):
    with pytest.raises(rp.InputError, match=r"\.csv"):
        check_row_file(name)
