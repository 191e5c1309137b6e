"""Other people's checkpoints: read as what they hold, or refused with advice that works."""

import ast
import itertools
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from matlab_files import save_mat_73
from oracle import close

import rbm_pgm as rp

W = np.array([[1, -0.5], [0.5, 2], [-1.5, 0.25]])
A, B = np.array([0.2, -0.4, 0.6]), np.array([-0.3, 0.7])
BASE, THREE = rp.RBM(W, A, B), {"W": W, "v_bias": A, "h_bias": B}
MASK = np.array([[1, 0], [1, 1], [0, 1]])
RANDOM = np.random.default_rng(0).random


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(arrays, match, **options):
    with pytest.raises(rp.InputError, match=match) as caught:
        rp.from_arrays(arrays, **options)
    return str(caught.value)


def test_known_names_in_any_mix():
    mixes = ("weights", "vishid", "W"), ("bv", "visbiases", "a"), ("h_bias", "hidrecbiases")
    for names in itertools.product(*mixes):
        assert rp.from_arrays(dict(zip(names, (W.T, A[None], B[:, None]), strict=True))) == BASE


@pytest.mark.parametrize(
    "others",
    [
        {"U": np.ones((4, 2)), "c": np.zeros(4)},
        {"hidpen": RANDOM((2, 4)), "penbiases": RANDOM((1, 4))},
        {"A": RANDOM((2, 3)), "B": np.eye(3), "sig": np.ones((1, 3))},
        {"head.weight": RANDOM((10, 2)), "head.bias": RANDOM(10)},
        {"history_weights": RANDOM((6, 3))},
        {"data_mean": RANDOM(3)},
        {"filters": RANDOM((2, 5, 5))},
        {"mask": np.ones(3)},
        {"sigma": np.array(0.5)},
        {"std": np.array(0.5)},
        {"sigma2": np.array(2)},
        {"noise_std": np.array(0.1)},
        {"self_energy": RANDOM(3)},
        {"temperature": np.array(2)},
        {"anything": np.array(0.25)},
        {"wiring": MASK},
        {f"layer{k}": RANDOM((2, 2)) for k in range(20)},
    ],
)
def test_another_kind_of_model_is_refused_until_its_parts_are_ignored(others, command):
    message = refusal(THREE | others, "would be ignored")
    assert all(f"'{key} (" in message for key in others)
    refusal(
        THREE | others, "would be ignored", weights="W", visible_bias="v_bias", hidden_bias="h_bias"
    )
    assert (
        rp.from_arrays(THREE | others, ignore=ast.literal_eval(message.split("ignore=")[1])) == BASE
    )
    np.savez("m.npz", **THREE, **others)
    advised = command("convert", "m.npz", "out.npz")[2].partition("pass ")[2]
    assert command("convert", "m.npz", "out.npz", *shlex.split(advised))[0] == 0
    assert rp.load("out.npz") == BASE


def test_layers_in_a_list_are_seen():
    refusal(THREE | {"upper": [RANDOM((2, 4)), RANDOM((4, 5))]}, r"upper\.0")
    scipy.io.savemat("m.mat", THREE | {"upper": np.array([RANDOM((2, 4)), RANDOM((4, 5))], object)})
    with pytest.raises(rp.InputError, match=r"upper\.0"):
        rp.load("m.mat")


def test_optimiser_state_chains_and_records_do_no_harm():
    checkpoint = {
        "model": THREE | {"dW": W, "W_inc": W, "persistent_chain": RANDOM((7, 2))},
        "optimizer": {"state": {0: {"exp_avg": W}}, "param_groups": [{"betas": (0.9, 0.99)}]},
        "momentum": THREE,
        "X": RANDOM((50, 3)) > 0.5,
        "poshidprobs": RANDOM((5, 2)),
        "losses": [3.0, 2.0, 1.5],
        "columns": np.array(["p", "q", "r"]),
        "unrelated": RANDOM((7, 7)),
        "epoch": 3,
    }
    assert rp.from_arrays(checkpoint) == BASE


@pytest.mark.parametrize("key", ["mask", "fc.weight_mask", "config.Mask"])
@pytest.mark.parametrize("mask", [MASK, MASK.T == 1])
def test_a_mask_is_applied_wherever_it_lies(key, mask):
    arrays = {"fc.weight": W.T, "fc.bias": B, "v_bias": A, key: mask}
    keys = {"weights": "fc.weight", "visible_bias": "v_bias", "hidden_bias": "fc.bias"}
    assert rp.from_arrays(arrays, **keys, ignore="*") == rp.RBM(W * MASK, A, B, MASK)
    assert rp.from_arrays(arrays, **keys, ignore=key) == BASE
    refusal(arrays | {"other.mask": 1 - MASK}, "masks .* differ", **keys)


def test_each_model_in_a_file_has_its_own_mask():
    arrays = {"one": THREE | {"mask": MASK}, "two": THREE}
    assert [rp.from_arrays(arrays, weights=f"{name}.W").n_edges for name in arrays] == [4, 6]


def log_z(visible, hidden):
    v, h = (np.array(list(itertools.product(*[s] * k))) for s, k in ((visible, 3), (hidden, 2)))
    return np.log(np.exp(v @ W @ h.T + (v @ A)[:, None] + h @ B).sum())


@pytest.mark.parametrize("kinds", list(itertools.product(["Binary", "Spin"], repeat=2)))
def test_julia_files(kinds):
    with pytest.importorskip("h5py").File("m.h5", "w") as file:
        file.update(weights=W.T[:, None], visible_par=A[None, :, None], hidden_par=B[:, None])
        file.update(rbm_type="RBM", visible_type=kinds[0], hidden_type=kinds[1])
    rbm = rp.load("m.h5")
    assert (rbm.shape, "h0" in rbm.state_names) == ((3, 2), kinds[1] == "Spin")
    close(rp.infer(rbm).log_z, log_z(*((-1, 1) if kind == "Spin" else (0, 1) for kind in kinds)))


def test_a_stated_type_is_honoured_wherever_it_lies():
    spins = rp.from_ising(W, A, B)
    assert rp.from_arrays({"state": THREE, "config": {"vartype": "SPIN"}}) == spins
    np.savez("m.npz", J=W, f=A, g=B, unit_type="ising")
    assert rp.load("m.npz", weights="J", visible_bias="f", hidden_bias="g") == spins
    refusal(
        THREE | {"args": {"visible_unit_type": "gauss"}}, "'args.visible_unit_type' says 'gauss'"
    )
    assert rp.from_arrays(THREE | {"args": {"spins": True}}) == spins
    assert rp.from_arrays(THREE | {"spins": False, "solver": {"type": "Adam"}}) == BASE
    refusal(THREE | {"visible": "Gaussian"}, "'visible' says")
    refusal(THREE | {"gaussian_visible": np.ones((1, 1))}, "'gaussian_visible' says")
    refusal(THREE | {"model": "ising"}, r"pass ignore=\['model'\].*add spins=True")
    assert rp.from_arrays(THREE | {"model": "ising"}, ignore=["model"], spins=True) == spins
    refusal(THREE | {"rbm_type": "CenteredRBM"}, "CenteredRBM")
    refusal(THREE | {"hidden_type": "binary"}, "hidden units are 0 and 1", spins=True)
    refusal(THREE | {"visible_type": "spin"}, "spins=True")
    assert rp.from_arrays(THREE | {"visible_type": "spin"}, spins=True) == spins
    with pytest.importorskip("h5py").File("m.h5", "w") as file:
        file.update(THREE)
        file.attrs["hidden_type"] = "ReLU"
    with pytest.raises(rp.InputError, match="ReLU"):
        rp.load("m.h5")


@pytest.mark.parametrize(
    "arrays", [{"W": W, "a": B, "b": A}, {"W": W.T, "a": B[None], "b": A[None]}]
)
def test_a_and_b_are_trusted_only_in_learnergys_shapes(arrays, command):
    assert rp.from_arrays({"W": W, "a": A, "b": B}) == BASE
    advised = refusal(arrays, "could be the visible bias").partition("and else ")[2]
    assert rp.from_arrays(arrays, **dict(re.findall(r'(\w+)="(\w+)"', advised))) == BASE
    np.savez("m.npz", **arrays)
    advised = command("convert", "m.npz", "out.npz")[2].partition("and else ")[2]
    assert command("convert", "m.npz", "out.npz", *advised.split())[0] == 0
    assert rp.load("out.npz") == BASE


def test_a_square_matrix_with_hidden_rows_is_not_learnergys():
    refusal({"W": W[:2], "a": A[:2], "b": B}, "could be the visible", orientation="hidden-visible")


def test_complex_numbers_are_refused():
    refusal(THREE | {"W": W * 1j}, "real numbers")
    refusal(THREE | {"h_bias": [1j, 0]}, "real numbers")


def test_sparse_weights_stay_sparse():
    ladder = scipy.sparse.eye_array(50_000, 50_001)
    arrays = {"W": ladder, "bv": np.zeros(50_001), "bh": np.zeros(50_000)}
    assert rp.from_arrays(arrays).n_edges == 50_000


def test_torch_modules():
    torch = pytest.importorskip("torch")

    def module(name):
        made = type(name, (torch.nn.Module,), {})()
        for key, value in THREE.items():
            made.register_parameter(key, torch.nn.Parameter(torch.tensor(value)))
        return made

    masked = module("RBM")
    masked.mask = torch.tensor(MASK)
    assert rp.from_arrays(masked).n_edges == 4
    refusal(module("GaussianRBM"), r"'GaussianRBM'.*ignore=\['__class__'\]")
    assert rp.from_arrays(module("GaussianRBM"), ignore=["__class__"]) == BASE
    refusal(THREE | {"W": torch.tensor(W * 1j)}, "real numbers")
    optimiser = torch.optim.Adam(masked.parameters())
    sum(parameter.sum() for parameter in masked.parameters()).backward()
    optimiser.step()
    torch.save({"model": module("RBM").state_dict(), "state": optimiser.state_dict()}, "m.pt")
    assert rp.load("m.pt") == BASE


@pytest.mark.parametrize(
    ("ending", "write"),
    [
        ("npy", np.save),
        ("txt", np.savetxt),
        ("txt.gz", lambda path, x: np.savetxt(path, np.atleast_2d(x), header="made by hand")),
        ("csv", lambda path, x: np.savetxt(path, x.T, delimiter=",")),
        ("csv", lambda path, x: pd.DataFrame(x).to_csv(path)),
        ("CSV", lambda path, x: pd.DataFrame(x).to_csv(path, sep=";", decimal=",")),
        (
            "tsv",
            lambda path, x: pd.DataFrame(x).add_prefix("h").to_csv(path, sep="\t", index=False),
        ),
    ],
)
def test_one_array_a_file(ending, write, command):
    w, a, b = paths = [f"{name}.{ending}" for name in "wab"]
    for path, array in zip(paths, (W, A, B), strict=True):
        write(path, array)
    assert rp.load(w, visible_bias=a, hidden_bias=b) == BASE
    assert "--visible-bias FILE" in command("convert", w, "m.npz")[2]
    assert command("convert", w, "m.npz", "--visible-bias", a, "--hidden-bias", b)[0] == 0
    assert rp.load("m.npz") == BASE


def test_a_fault_in_one_of_three_files_is_placed(tmp_path):
    np.savetxt("w.txt", W)
    (tmp_path / "a.txt").write_text("# biases\n0.2\n-O.4\n0.6\n")
    with pytest.raises(rp.InputError, match=r"^a\.txt: line 3, column 1 holds '-O.4'"):
        rp.load("w.txt", visible_bias="a.txt", hidden_bias="b.txt")


def test_what_lies_outside_the_models_group_is_passed_over():
    assert rp.from_arrays({"rbm": THREE, "head": {"U": RANDOM((4, 2))}, "best": 0.5}) == BASE
    refusal({"rbm": THREE | {"head": {"U": RANDOM((4, 2))}}}, r"rbm\.head\.U")
    refusal(THREE | {"config": {"lr": 0.1, "sigma": 0.5}}, r"'config\.sigma \(\)' would be")


def test_names_in_any_case_and_spelling():
    for names in ("Weights visibleBias hiddenBias", "_W _vb _hb", "W v h", "kernel bias_v b_h"):
        assert rp.from_arrays(dict(zip(names.split(), (W, A, B), strict=True))) == BASE


def test_json_keras_and_axes_of_length_one():
    with open("m.json", "w") as file:
        json.dump({key: value.tolist() for key, value in THREE.items()} | {"n_hidden": 2}, file)
    np.savez("m.npz", weights=W[None], visible_bias=A[None, :, None], hidden_bias=B[None, :, None])
    with pytest.importorskip("h5py").File("m.h5", "w") as file:
        file.update({f"model_weights/rbm/rbm/{key}:0": value for key, value in THREE.items()})
        file["optimizer_weights/Adam/rbm/W/m:0"] = W
    assert [rp.load(name) for name in ("m.json", "m.npz", "m.h5")] == [BASE] * 3
    assert rp.load("m.h5", weights="/model_weights/rbm/rbm/W:0") == BASE


def test_matlab_73_reads_as_matlab_7_does():
    square = {"W": W[:2], "bv": A[None, :2], "bh": B[:, None], "hidden_type": "binary"}
    for save in (scipy.io.savemat, save_mat_73):
        save("m.mat", {"rbm": square})
        assert rp.load("m.mat", orientation="visible-hidden") == rp.RBM(W[:2], A[:2], B)
        save("m.mat", {"rbm": square | {"visible_type": "gaussian"}})
        with pytest.raises(rp.InputError, match="says 'gaussian'"):
            rp.load("m.mat")


@pytest.mark.parametrize("kind", ["Binary", "Spin"])
def test_julias_standardized_model(kind):
    offset_v, offset_h, scale_v, scale_h = (RANDOM(size) + 0.2 for size in (3, 2, 3, 2))
    with pytest.importorskip("h5py").File("m.h5", "w") as file:
        file.update(weights=W.T, visible_par=A[:, None], hidden_par=B[:, None])
        file.update(offset_v=offset_v, offset_h=offset_h, scale_v=scale_v, scale_h=scale_h)
        file.update(rbm_type="StandardizedRBM", visible_type=kind, hidden_type=kind)
    values = (-1, 1) if kind == "Spin" else (0, 1)
    states = np.array(list(itertools.product(values, repeat=5)))
    v, h = states[:, :3], states[:, 3:]
    coupling = ((v - offset_v) / scale_v @ W * (h - offset_h) / scale_h).sum(axis=1)
    close(rp.load("m.h5").energy(v, h), -(coupling + v @ A + h @ B))


def test_a_misleading_ending_is_overridden_as_the_error_says(command):
    torch = pytest.importorskip("torch")
    for name in ("m.h5", "m.model"):
        torch.save({key: torch.tensor(value) for key, value in THREE.items()}, name)
        with pytest.raises(rp.InputError, match='pass format="pt"'):
            rp.load(name)
        assert rp.load(name, format="pt") == BASE
    advice = command("convert", "m.h5", "out.npz")[2].partition("so pass")[2]
    assert command("convert", "m.h5", "out.npz", *advice.split())[0] == 0
    assert rp.load("out.npz") == BASE
    with open("m.mat", "w") as file:
        file.write("MARKOV 2 2 2 1 2 0 1 4 1 2 3 4")
    with pytest.raises(rp.InputError, match="if its ending misleads, pass format="):
        rp.load("m.mat")
    close(rp.infer(rp.load("m.mat", format=".UAI")).z, 10)
