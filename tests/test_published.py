"""Published models and data sets against their known answers. Skipped where they are absent."""

import math

import numpy as np
import pytest
from oracle import close

import rbm_pgm as rp

LN10 = math.log(10)


@pytest.mark.parametrize("name", ["DBN_11", "DBN_13", "DBN_14", "Grids_11", "Grids_12", "Grids_15"])
def test_competition_solutions(outside, command, name):
    model = outside / "uai" / f"{name}.uai"
    for task in ("PR", "MAR"):
        found = command("solve", model, f"{model}.evid", "--task", task)[1].split()
        published = model.with_suffix(f".uai.{task}").read_text().split()
        assert found[0] == published[0]
        # The published figures have six digits.
        np.testing.assert_allclose(np.double(found[1:]), np.double(published[1:]), 5e-6, 1e-6)


@pytest.mark.parametrize(
    ("name", "best"), [("DBN_11", 57.9628), ("DBN_13", 65.8063), ("DBN_14", 151.1554)]
)
def test_map_values(outside, name, best):
    rbm = rp.load(outside / "uai" / f"{name}.uai")
    assert -rbm.energy(*rp.infer(rbm).map()) / LN10 == pytest.approx(best, abs=5e-5)


@pytest.mark.parametrize(
    ("model", "evidence", "log10_z"),
    [
        ("rus_20_40", "0_1", 617.3068579570),
        ("rus_20_40", "4_3", 853.2646842964),
        ("rus2_20_40", "1_1", 107.4280376048),
    ],
)
def test_models_with_pins_and_evidence(outside, model, evidence, log10_z):
    paths = outside / "uai" / f"{model}.uai.gz", outside / "uai" / f"{model}_{evidence}.uai.evid"
    close(rp.infer(*rp.read_uai(*paths)).log_z / LN10, log10_z)


def test_a_model_beyond_reach(outside):
    paths = outside / "uai/rus_50_100.uai.gz", outside / "uai/rus_50_100_2_3.uai.evid"
    with pytest.raises(rp.TooLargeError, match=r"2\^52 states × 101 units"):
        _ = rp.infer(*rp.read_uai(*paths)).log_z


@pytest.mark.parametrize("name", ["CSP_12", "cancer", "paskin", "simple5"])
def test_models_that_are_no_rbm(outside, name):
    with pytest.raises(rp.InputError, match=r"not an RBM.*(odd cycle|spans \d|not binary)"):
        rp.load(outside / "not-rbm" / f"{name}.uai")


@pytest.mark.parametrize(
    ("name", "log_z"),
    [
        ("pylearn2_mnistvh.mat", 215.13840552531667),
        ("mnist_10.npz", 178.26242698334244),
        ("mnist_20.npz", 208.5421120685008),
        ("mnist_25.npz", 217.1868360319373),
    ],
)
def test_trained_models(outside, name, log_z):
    close(rp.infer(rp.load(outside / "models" / name)).log_z, log_z)


@pytest.mark.parametrize("name", ["models/mnist_10.npz", "uai/DBN_11.uai", "uai/Grids_11.uai"])
def test_pgmpy_witnesses_real_models(outside, name):
    check = rp.crosscheck(rp.load(outside / name))
    assert check.ok
    assert "pgmpy" in check.engines


def test_ais_finds_the_mode_that_one_base_misses(outside):
    estimate = rp.ais(rp.load(outside / "models/pylearn2_mnistvh.mat"), rng=0)
    assert abs(estimate.value - 215.13840552531667) < 4 * estimate.stderr < 1


@pytest.mark.parametrize(("method", "least"), [("exact", -6.02), ("pcd", -6.10)])
def test_default_training_on_nltcs(outside, method, least):
    train, test = (
        rp.load_data(outside / f"tables/nltcs.{part}.data.gz") for part in ("train", "test")
    )
    assert rp.log_likelihood(rp.train(train, method=method, rng=0).rbm, test).mean() >= least
