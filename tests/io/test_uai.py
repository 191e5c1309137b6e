"""UAI model and evidence files."""

import gzip
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracle import close, models, same_model

import rbm_pgm as rp

RBM = rp.RBM.random(5, 3, rng=0)

UAI = "MARKOV\n3\n2 2 2\n3\n1 0\n2 1 0\n2 0 1\n\n2\n1 3\n4\n1 2 3 4\n4\n0.5 1 1 2\n"


def written(folder, text, name="model.uai"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize("name", ["m.uai", "m.uai.gz"])
@given(rbm=models(scales=(0.0, 1.0, 40.0, 600.0), smallest=1))
def test_uai_round_trip(tmp_path, name, rbm):
    rp.write_uai(rbm, tmp_path / name, {"h0": 1}, tmp_path / "m.evid")
    visible = [f"x{i}" for i in range(rbm.shape[0])]
    found, evidence = rp.read_uai(tmp_path / name, tmp_path / "m.evid", visible=visible)
    same_model(found.replace(visible_names=None, hidden_names=None), rbm)
    assert evidence == {f"x{rbm.shape[0]}": 1}


def test_pgmpy_reads_what_we_write(tmp_path):
    from pgmpy.readwrite import UAIReader

    rbm = rp.RBM([[-20, 0], [40, 0]], [0, 0], [0, 0], [[1, 0], [1, 0]])
    rp.save(rbm, tmp_path / "m.uai")
    close(rp.infer(rp.load(tmp_path / "m.uai")).log_z, rp.infer(rbm).log_z)
    tables = [values for _, values in UAIReader(str(tmp_path / "m.uai")).tables]
    close(np.log(np.array(tables[-2], dtype=float)), [0, 0, 0, -20])


@pytest.mark.parametrize(
    "text",
    [
        UAI,
        UAI.replace("\n", "\r\n"),
        UAI.replace(" ", "\t"),
        UAI.replace("\n", " "),
        "\ufeffc a comment\n" + UAI.lower().replace("1 3\n", "1e0 0.3E+1 # unary\nc\n"),
    ],
)
def test_uai_as_people_save_it(tmp_path, text):
    rbm = rp.load(written(tmp_path, text))
    close(rp.infer(rbm).z, 2 * (1 * (1 * 0.5 + 3 * 1) + 3 * (2 * 1 + 4 * 2)))
    assert rbm.layers_guessed


def test_pins_and_entries_beyond_float64(tmp_path):
    path = written(tmp_path, UAI.replace("1 3\n", "0 3\n"))
    rbm, evidence = rp.read_uai(path)
    assert (len(rbm.names), evidence, rp.load(path).names) == (3, {"x0": 1}, ("x2", "x1"))
    close([rp.infer(rbm, evidence).z, rp.infer(rp.load(path)).z], 60)
    with pytest.raises(rp.InputError, match="contradictory evidence: 'x0'"):
        rp.read_uai(path, written(tmp_path, "1 0 0", "e.evid"))
    rbm, evidence = rp.read_uai(written(tmp_path, UAI.replace("1 3\n", "1e-400 1e400\n")))
    assert not evidence
    close(rp.infer(rbm).log_z, 400 * math.log(10) + math.log(20))


@pytest.mark.parametrize("text", ["2 0 1 2 0", "1\n2 0 1 2 0", "3 0 1\n2 0\n0 1"])
def test_both_forms_of_evidence(tmp_path, text):
    assert rp.read_uai(written(tmp_path, UAI), written(tmp_path, text, "e"))[1] == {
        "x0": 1,
        "x2": 0,
    }


@pytest.mark.parametrize(
    ("model", "evidence", "message"),
    [
        ("", "0", "truncated"),
        (UAI[:-4], "0", "truncated"),
        (UAI[:22], "0", "truncated"),
        ("MARKOV 1000000000000 2 2", "0", "claims 1,000,000,000,000 variables"),
        ("MARKOV 1 2 1000000000000 1 0", "0", "claims 1,000,000,000,000 factors"),
        (UAI + "7", "0", "follows the last table"),
        (UAI.replace("2 2 2", "2 3 2"), "0", "x1 is not binary"),
        (UAI.replace("2 1 0", "2 1 9"), "0", "factor 1 has the variable 9"),
        (UAI.replace("2 1 0", "3 1 0 2"), "0", "factor 1 spans 3"),
        (UAI.replace("2 1 0", "2 1 1"), "0", "factor 1 has the variable 1 twice"),
        (UAI.replace("1 2 3 4", "1 2 x 4"), "0", "'x', in the table of factor 1"),
        (UAI.replace("1 2 3 4", "1 2 0 4"), "0", "holds a zero"),
        (UAI.replace("1 2 3 4", "1 nan 3 4"), "0", "'nan', in the table of factor 1"),
        (UAI.replace("4\n1 2", "3\n1 2"), "0", "factor 1 has size 3, not 4"),
        (UAI.replace("1 3\n", "0 0\n"), "0", "both its states"),
        (UAI, "1 7 0", "unknown variable 7"),
        (UAI, "1 0 2", "state 2"),
        (UAI, "2 0 1 0 0", "contradictory"),
        (UAI, "2 0 1", "truncated"),
        (UAI, "2 1 0 1 1 0 0", "more than one sample"),
    ],
)
def test_bad_uai_names_the_cause(tmp_path, model, evidence, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read_uai(written(tmp_path, model), written(tmp_path, evidence, "e"))


WORDS = st.sampled_from(
    ["", "0", "1", "2", "3", "4", "-1", "-0", "1e999", "1e-999", "1e99999999999999999999", "nan",
     "inf", "2.0", "1_0", "²", "٢", "c", "#", "9" * 5000, "MARKOV", "\0", "\n"]
)  # fmt: skip


@st.composite
def mutated(draw, text):
    words = text.split()
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(words)))
        words[at : at + draw(st.integers(0, 2))] = draw(st.lists(WORDS, max_size=2))
    return " ".join(words).encode()


@settings(max_examples=15 * settings().max_examples)
@given(
    model=mutated(UAI) | st.binary(), evidence=mutated("2 0 1 2 0") | st.just(b"0") | st.binary()
)
def test_fuzzed_uai_gives_a_model_or_an_input_error(tmp_path, model, evidence):
    try:
        rbm, seen = rp.read_uai(written(tmp_path, model), written(tmp_path, evidence, "e"))
    except rp.InputError as error:
        # The parser itself has to see the fault, not only the net around it.
        assert not isinstance(error.__cause__, IndexError | TypeError | KeyError | AttributeError)
    else:
        assert math.isfinite(rp.infer(rbm, seen).log_z)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("rbm_pgm.io.uai_model.MAX_CHARACTERS", 1000)
    with pytest.raises(rp.TooLargeError, match="limit"):
        rp.load(written(tmp_path, gzip.compress(b" " * 2000), "m.uai.gz"))


def test_numbers_are_found_far_into_a_file(tmp_path):
    extreme = UAI.replace("0.5 1 1 2", "0.5 1e-400 1 2e400")
    wide = " " * 50_000
    assert rp.load(written(tmp_path, extreme.replace(" ", wide))) == rp.load(
        written(tmp_path, extreme)
    )
    with pytest.raises(rp.InputError, match="'oops', in the table of factor 2"):
        rp.load(written(tmp_path, UAI.replace("0.5", "oops").replace(" ", wide)))


def test_evidence_never_takes_the_place_of_the_model(tmp_path):
    with pytest.raises(rp.InputError, match="give the evidence another"):
        rp.write_uai(RBM, tmp_path / "m.uai", {"v0": 1}, tmp_path / "m.uai")
