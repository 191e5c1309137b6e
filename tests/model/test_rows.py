"""Rows of data in any container."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from oracle import close, random_rows

import rbm_pgm as rp
from rbm_pgm.model.inputs import rows_for

RBM = rp.RBM.random(3, 2, rng=0)

CONTAINERS = [
    lambda x: x.astype(bool),
    lambda x: x.astype(np.float16),
    lambda x: x.astype(np.int64).tolist(),
    lambda x: x.astype(object),
    np.asfortranarray,
    pd.DataFrame,
    lambda x: pd.DataFrame(x).astype({0: bool, 1: "Int64", 2: float}),
    lambda x: pd.DataFrame(x, columns=["v0", "v1", "v2"])[["v2", "v0", "v1"]],
    scipy.sparse.csr_matrix,
    scipy.sparse.coo_array,
    lambda x: 2 * x.astype(np.int8) - 1,
    lambda x: np.where(x, "Yes", " no"),
    lambda x: np.where(x, b"ON", b"off"),
    lambda x: pd.DataFrame(np.where(x, "true", "false")).astype("category"),
    lambda x: x.reshape(-1, 3, 1),
    lambda x: x.reshape(-1, 1, 1, 3),
    lambda x: pd.DataFrame(x, columns=[7, 8, 9]),
    lambda x: np.where(x, "y", "N"),
    lambda x: pd.DataFrame(x, columns=["v0", "v1", "v2"]).iloc[:, ::-1].to_records(),
]

TAKE_DATA = [
    rp.log_likelihood,
    lambda *a: rp.likelihood_gradient(*a).ravel(),
    lambda *a: rp.expected_cd(*a).ravel(),
    lambda *a: rp.sampled_cd(*a, rng=0).value.ravel(),
    lambda _, data: rp.train(data, 2, rng=0, epochs=1).rbm.weights.sum(),
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("function", TAKE_DATA[:-1])
def test_every_container_gives_the_same_result(container, function):
    data = random_rows(9, 3)
    close(function(RBM, container(data)), function(RBM, data))


@pytest.mark.parametrize("function", TAKE_DATA)
@pytest.mark.parametrize("cell", [5.1, -1, np.nan, "I", None, 256])
def test_a_bad_cell_is_named_by_row_and_column(function, cell):
    with pytest.raises(rp.InputError, match="row 1, column 2"):
        function(RBM, [[0, 1, 0], [1, 1, cell]])


def test_a_bad_cell_far_down_and_bad_shapes():
    data = np.zeros((200_000, 3), dtype=np.uint8)
    data[199_999, 1] = 2
    cases = [
        (data, "row 199999, column 1"),
        ([[0, 1]], "2 columns for 3 units"),
        ([], "no rows"),
        (np.zeros((0, 3)), "no rows"),
        ([[0, 1, 0], [1]], "unequal width"),
        (np.zeros((2, 2, 3)), "shape"),
        (np.ma.masked_equal([[0, 1, 1]], 0), "missing"),
    ]
    for rows, message in cases:
        with pytest.raises(rp.InputError, match=message):
            rp.log_likelihood(RBM, rows)


def test_columns_are_matched_to_the_users_names():
    named, data = RBM.replace(visible_names=["cough", "Fever", "ache"]), random_rows(5, 3)
    frame = pd.DataFrame(data, columns=["Cough ", "fever", "ache"]).assign(label="x")
    close(rp.log_likelihood(named, frame.iloc[:, ::-1]), rp.log_likelihood(RBM, data))
    close(rp.log_likelihood(named, frame.iloc[2]), rp.log_likelihood(RBM, data[2]))
    with pytest.raises(rp.InputError, match="no column for the units 'ache'"):
        rp.log_likelihood(named, frame.rename(columns={"ache": "pain"}))


def test_names_are_never_passed_over_for_positions():
    import pyarrow

    data = random_rows(5, 3)
    named, frame = RBM.replace(visible_names=["x1", "x2", "x3"]), pd.DataFrame(data)
    table = pyarrow.table(frame.set_axis(named.visible_names, axis=1).iloc[:, ::-1])
    close(rp.log_likelihood(named, table), rp.log_likelihood(RBM, data))
    close(
        rp.log_likelihood(RBM, frame.set_axis(["V1", "V2", "V3"], axis=1)),
        rp.log_likelihood(RBM, data),
    )
    for headings in (["y", "x1", "x2"], ["x2", "x3", "x4"], ["x3", "x1", 0]):
        with pytest.raises(rp.InputError, match="no column for"):
            rp.log_likelihood(named, frame.set_axis(headings, axis=1))


def cells(rbm, data, **options):
    return rows_for(rbm, data, **options).to_array(float)


def test_bit_strings_are_not_taken_for_grey_values():
    data = ["101", "011", "110"]
    with pytest.raises(rp.InputError, match=r"\[list\(bits\) for bits in data\]"):
        cells(RBM, data)
    assert cells(RBM, [list(bits) for bits in data])[1].tolist() == [0, 1, 1]


def test_minus_one_beside_zero_is_found_however_far_apart():
    data = np.ones((200_000, 3), dtype=np.int8)
    for minus, zero in ((0, 199_999), (199_999, 0)):
        data[minus, 1], data[zero, 1] = -1, 0
        with pytest.raises(rp.InputError, match=f"row {minus}, column 1.*holds -1"):
            cells(RBM, data)
    with pytest.raises(rp.InputError, match="holds -1"):
        cells(RBM, [[True, "no", -1]])


def test_cells_may_be_the_models_own_names_for_states():
    rbm = RBM.replace(state_names={"v0": ("none", "some"), "v1": (4, 2), "v2": (-1, 1)})
    data = [["none", 4, -1], [" Some", "2", 1], [0, 1, -1]]
    assert cells(rbm, data).tolist() == [[0, 0, 0], [1, 1, 1], [0, 1, 0]]
    assert cells(rbm, np.array([[1, 4, 0], [0, 2, 1]])).tolist() == [[1, 0, 0], [0, 1, 1]]
    assert np.isnan(cells(rbm, [None, "none", 1], missing="marginalize")[0, :2]).all()
    with pytest.raises(rp.InputError, match=r"column 1.*'some', which is not 0 or 1, nor 4 or 2"):
        cells(rbm, ["some", "some", 1])
    with pytest.raises(rp.InputError, match="holds -1"):
        cells(rbm, [[1, 1, -1], [1, 1, 0]])


@pytest.mark.parametrize("labels", [[10, 20, 30], [2, 0, 1], [1, 2, 3]])
def test_integer_labels_are_names(labels):
    data = random_rows(6, 3)
    frame = pd.DataFrame(data, columns=labels)
    rbm = RBM.replace(visible_names=rows_for(None, frame).names)
    for same in (frame, frame.iloc[:, ::-1], data):
        assert np.array_equal(cells(rbm, same), data)
    with pytest.raises(rp.InputError, match="no column for"):
        cells(rbm, frame.set_axis([40, 50, 60], axis=1))


def test_default_labels_are_places_unless_they_could_be_names():
    data = random_rows(6, 3)
    frame = pd.DataFrame(data)
    assert rows_for(None, frame).names is None
    assert np.array_equal(cells(RBM.replace(visible_names=["1", "2", "3"]), frame), data)
    shuffled = RBM.replace(visible_names=["2", "0", "1"])
    with pytest.raises(rp.InputError, match=r"rename\(columns=str\)"):
        cells(shuffled, frame)
    assert np.array_equal(cells(shuffled, frame.rename(columns=str)), data[:, [2, 0, 1]])
    with pytest.raises(rp.InputError, match="put them in the units' order"):
        cells(RBM, frame.iloc[:, ::-1])
    assert np.array_equal(cells(RBM, frame.iloc[:, ::-1].sort_index(axis=1)), data)


@pytest.mark.parametrize("pin", [0, 1, 2])
@pytest.mark.parametrize("headings", [None, ["v0", "v1", "v2"], ["V1", "V2", "V3"], list("abc")])
def test_a_row_that_contradicts_a_pinned_unit_is_an_error(pin, headings):
    rbm, data = rp.clamp(RBM, {f"v{pin}": 1, "h0": 0}), random_rows(6, 3)
    data[:, pin] = 1
    assert np.array_equal(cells(rbm, pd.DataFrame(data, columns=headings)), np.delete(data, pin, 1))
    data[4, pin] = 0
    with pytest.raises(rp.InputError, match=f"row 4, column {pin}.*pins 'v{pin}' at 1"):
        rp.log_likelihood(rbm, pd.DataFrame(data, columns=headings) if headings else data)


def test_a_pinned_unit_whose_place_is_unknown_needs_headings():
    rbm = rp.clamp(RBM.replace(visible_names=list("cab")), {"a": 0})
    with pytest.raises(rp.InputError, match="pins 'a', so head each column"):
        cells(rbm, [[1, 0, 0]])
    assert cells(rbm, pd.DataFrame([[1, 0, 0]], columns=list("cab"))).tolist() == [[1, 0]]


def test_absent_columns_can_be_missing_cells():
    frame = pd.DataFrame({"v2": [1, 0], "v0": [0, 0]}, index=["x", "y"])
    rows = rows_for(RBM, frame, missing="marginalize", targets=["h0"])
    np.testing.assert_array_equal(rows.to_array(float), [[0, np.nan, 1], [0, np.nan, 0]])
    assert list(rows.index) == ["x", "y"]
    with pytest.raises(rp.InputError, match="the columns are 'V1', 'V2', and the units"):
        rows_for(RBM, frame.set_axis(["V1", "V2"], axis=1), targets=["h0"])


def test_a_misspelt_heading_is_not_taken_for_an_absent_column():
    with pytest.raises(rp.InputError, match="units 'v1'; the columns are 'v0', 'vl'"):
        rows_for(RBM, pd.DataFrame({"v0": [1], "vl": [0], "v2": [1]}), targets=["h0"])


def test_unread_units_are_missing_with_or_without_a_column():
    for data in ([[1, "?!", 0]], [[1, 0]], pd.DataFrame({"v2": [0], "v1": [7], "v0": [1]})):
        assert rows_for(RBM, data, targets=["v1"]).states(slice(0, 1)).tolist() == [[1, -1, 0]]


def test_a_sample_set_goes_by_name_and_repeats_by_count():
    dimod = pytest.importorskip("dimod")

    def samples(variables):
        listed = [[1, -1, -1, 1], [-1, 1, 1, 1]], variables
        return dimod.SampleSet.from_samples(
            listed, "SPIN", 0, num_occurrences=[2, 1], sort_labels=False
        )

    expected = [[0, 1, 1], [0, 1, 1], [1, 1, 0]]
    assert cells(RBM, samples(["v2", "h0", "v0", "v1"])).tolist() == expected
    assert cells(RBM.replace(visible_names=list("759")), samples([9, 8, 7, 5])).tolist() == expected
    with pytest.raises(rp.InputError, match="relabel_variables"):
        cells(rp.RBM.random(4, 1, rng=0), samples(list("abcd")))


def test_guessed_layers_are_refused():
    guessed = RBM.replace(layers_guessed=True)
    for ask in (rp.to_sklearn, lambda rbm: rp.log_likelihood(rbm, [0, 1, 0])):
        with pytest.raises(rp.InputError, match="with_visible"):
            ask(guessed)
        ask(rp.with_visible(guessed, guessed.visible_names))
