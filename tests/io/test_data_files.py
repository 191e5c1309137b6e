"""Tables of data, as people really save them."""

import gzip
import re
import shlex
import subprocess
import sys
import warnings
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from matlab_files import save_mat_73
from oracle import close, random_rows

import rbm_pgm as rp
from rbm_pgm.cli.advice import for_command
from rbm_pgm.cli.data import add_data_reading, read_frame

CLEAN = "0,1,1,0\n1,0,0,0\n1,1,0,1\n"
CELLS = [[0, 1, 1, 0], [1, 0, 0, 0], [1, 1, 0, 1]]
HEADER = "a,b,c,d\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="d.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return rp.load_data(tmp_path / name, **options)

    return from_text


STYLES = [
    lambda t: t,
    lambda t: t.replace(",", ";"),
    lambda t: t.replace(",", "\t"),
    lambda t: t.replace(",", " "),
    lambda t: t.replace(",", "   ").replace("\n", " \n  "),
    lambda t: t.replace(",", ", "),
    lambda t: t.replace(",", " ; "),
    lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    lambda t: t.replace("\n", "\r"),
    lambda t: t.strip(),
    lambda t: t.replace("\n", ",\n"),
    lambda t: "\n" + t.replace("\n", "\n\n"),
    lambda t: ",,,\n" + t.replace("\n", "\n,,,\n"),
    lambda t: t.replace("0", "0.0").replace("1", "1.000e+00"),
    lambda t: t.replace(",", ";").replace("0", "0,0").replace("1", "1,0"),
    lambda t: t.replace("0", "fAlse").replace("1", "TRUE"),
    lambda t: t.replace("1,", "True ,"),
    lambda t: t.replace("0", "no").replace("1", "Yes"),
    lambda t: t.replace("0", "n").replace("1", "Y"),
    lambda t: t.replace("0", "F").replace("1", "T"),
    lambda t: t.replace("0", "OFF").replace("1", "        on"),
    lambda t: t.replace("1", "+1").replace("0", "-1"),
    lambda t: t.replace("0", "−1").replace(",", " "),
    lambda t: '"' + t.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    lambda t: "Survey of 2020\n\n" + t,
    lambda t: "Survey,,,\n,,,\n" + t,
    lambda t: t.replace(",", "|"),
    lambda t: '# 5" disks, v2\n# seed 1\n' + t.replace(",", " "),
    lambda t: "# drawn at T = 2.27\n" + t,
    lambda t: "sep=;\n" + t.replace(",", ";"),
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("header", ["", HEADER])
def test_every_style_gives_the_clean_result(read, style, header):
    frame = read(style(header + CLEAN))
    assert frame.to_numpy().tolist() == CELLS
    assert frame.to_numpy().dtype == np.uint8
    assert list(frame.columns) == (list("abcd") if header else [0, 1, 2, 3])


@pytest.mark.parametrize("columns", [None, list("abcd")])
@pytest.mark.parametrize("index", [False, True])
def test_what_pandas_writes(tmp_path, columns, index):
    frame = pd.DataFrame(CELLS, columns=columns, index=[5, 1, 9])
    for name in ("d.csv", "d.csv.gz", "d.parquet"):
        (frame.to_parquet if "parquet" in name else frame.to_csv)(tmp_path / name, index=index)
        found = rp.load_data(tmp_path / name)
        assert list(found.index) == ([5, 1, 9] if index else [0, 1, 2])
        assert (found.to_numpy().tolist(), list(found.columns)) == (CELLS, list(frame.columns))


def test_what_numpy_and_r_write(tmp_path, read):
    np.save(tmp_path / "d.npy", np.array(CELLS, dtype=bool))
    np.savetxt(tmp_path / "d.txt", CELLS, header="a b c d")
    assert rp.load_data(tmp_path / "d.npy").to_numpy().tolist() == CELLS
    assert rp.load_data(tmp_path / "d.txt").equals(read(HEADER + CLEAN))
    for separator in " \t,":
        text = '"a" "b"\n"1" 0 1\n"2" 1 1\n'.replace(" ", separator)
        assert read(text).to_dict("list") == {"a": [0, 1], "b": [1, 1]}


def test_the_last_comment_may_be_the_header(read):
    assert read("# a survey\n# " + HEADER + CLEAN).equals(read(HEADER + CLEAN))
    assert read("# w,x,y,z\n" + HEADER + CLEAN).equals(read(HEADER + CLEAN))
    assert read("# 0,1,1,1\n" + CLEAN, header=False).equals(read(CLEAN))
    assert read("# 0,1,1,1\n" + CLEAN).equals(read(CLEAN))
    assert read("# 1,0,1\n# 2,1,1\n", ignore=0).to_numpy().tolist() == [[0, 1], [1, 1]]


def test_arguments_of_other_types(read):
    assert read("7,1,0\n", ignore=np.int64(0)).shape == (1, 2)
    assert list(read("10,20\n1,0\n", units=[20, 10]).columns) == ["20", "10"]
    assert list(read("ab,c\n1,0\n", units="ab").columns) == ["ab"]
    for header in (0, 1, "infer"):
        with pytest.raises(rp.InputError, match="header must be True, False or None"):
            read(CLEAN, header=header)


def test_arrays_that_are_no_plain_table(tmp_path):
    np.savez(tmp_path / "d.npz", data=CELLS, shape=(2, 2), format="rows", labels=[1, 2, 3])
    assert rp.load_data(tmp_path / "d.npz", key="data").to_numpy().tolist() == CELLS
    np.save(tmp_path / "d.npy", np.array(CELLS, dtype=object))
    assert rp.load_data(tmp_path / "d.npy").to_numpy().tolist() == CELLS
    np.save(tmp_path / "d.npy", {"rows": CELLS})
    with pytest.raises(rp.InputError, match="Python objects; save an array"):
        rp.load_data(tmp_path / "d.npy")
    records = np.zeros(3, [("sample", "i1", (9,)), ("energy", "f8")])
    with pytest.raises(rp.InputError, match=r"pass data\['sample'\]"):
        rp.log_likelihood(rp.example_model(), records)


def test_small_tables(read):
    assert read("1\n0\n").to_numpy().tolist() == [[1], [0]]
    assert read("my unit\n1\n").to_dict("list") == {"my unit": [1]}
    assert read("1,0,1").to_numpy().tolist() == [[1, 0, 1]]
    assert read('"x, y",z\n1,0\n').to_dict("list") == {"x, y": [1], "z": [0]}
    assert read("a,\n1,\n0,\n").to_dict("list") == {"a": [1, 0]}
    assert read("a,b,\n1,0,\n").to_dict("list") == {"a": [1], "b": [0]}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows"),
        (CLEAN + "0,-1,1,1\n", {}, "line 4, column 2 holds -1, and other cells hold 0"),
        ("yse,no\nyes,no\n", {}, "line 1 could be a header or data .'yse'"),
        ("101\n11\n1\n", {}, "line 2, column 1 holds '11', where other rows are strings of 3"),
        ("101\n1?1\n001\n", {}, "line 2, column 1 holds '1.1'"),
        ("2.5,0,1\n", {"counts": 0}, "line 1, column 1.* a count is a whole number"),
        ("-1,0,1\n", {"counts": 0}, "a count is a whole number"),
        ("n;a;b\n1,000;0;1\n", {"counts": "n"}, "in plain digits"),
        ("a,Count\n1,7\n", {"units": ["a"]}, "'Count'. may count its row.*counts=1"),
        ("0,0,1\n", {"counts": 0}, "no rows"),
        ("1.000,0,1\n", {"counts": 0}, "in plain digits"),
        ("ID,a,N\nx,1,2\nTotal,,2\n", {"counts": "n", "ignore": "id"}, "line 3.*no data"),
        ("9,0,1\n1,9,0\n0,1,9\n", {}, "holds 9.*the values 0, 1, 9"),
        (CLEAN, {"ignore": [4]}, "no column 4; they are 0 to 3"),
        (HEADER + CLEAN, {"ignore": "e"}, "no column 'e'.*headed 'a'"),
        (CLEAN, {"ignore": range(4)}, "no column is left"),
        (CLEAN, {"key": "x"}, "key= does not apply"),
        (HEADER, {}, "no rows"),
        (CLEAN + "0,1\n", {}, "line 4 has 2 cells"),
        (CLEAN + "0,1,1,1,1\n", {}, "line 4 has 5 cells"),
        ("0,1\n" + CLEAN, {}, "line 1 has 2 cells"),
        ("O,1,1,0\n" + CLEAN, {}, "line 1 could be a header or data .'O'"),
        ("2,2,2,2\n" + CLEAN, {}, "line 1 could be a header"),
        ("y,n,n,y\n" + CLEAN, {}, "line 1 repeats the heading .* pass header=False"),
        ("no,on,off,yes\n" + CLEAN, {}, "line 1 could be a header"),
        ("a,b,c,1\n" + CLEAN, {}, "line 1 could be a header"),
        ("2019,2020,2021,2022\n" + CLEAN, {}, "could be a header"),
        ("0,1,2,3\n" + CLEAN, {"threshold": 0.5}, "could be a header"),
        (HEADER + "w,x,y,z\n" + CLEAN, {}, "line 2, column 1"),
        (HEADER + "\n0,0,256,0\n", {}, r"line 3, column 3 \('c'\) holds 256"),
        (CLEAN + "0,0.5,0,0\n", {}, "line 4, column 2 holds 0.5.*threshold"),
        (CLEAN + "0,inf,0,0\n", {"threshold": 0.5}, "line 4, column 2"),
        (CLEAN + "0,,0,0\n", {"allow_missing": False}, "line 4, column 2 is missing"),
        ("My data\n1 1 0\n0 0 1\n", {}, "line 1 has 2 headings.*title"),
        ("# b a\n7 1 0\n8 0 1\n", {"units": ["a", "b"], "ignore": 0}, "line 1 has 2 headings"),
        ("a,b\n1,0\n0,1\nTotal,1\n", {}, "holds 'Total', which is not 0 or 1.*correct the cell"),
        ("318,50,7\n1,0,1\n0,1,1\n", {}, "line 1 could be a header"),
        ('a,b\n1,0\n"1,0\n0,1\n', {}, "line 3 opens a quote that is never closed"),
        ("0,,1\n1,1,1\n,,\n", {}, "line 3 could be an empty row"),
        ("label,p\n7,0\n2,200\n", {"threshold": 127}, "'label'. looks like"),
        ("2,0.3\n0,0.9\n1,0.1\n", {"threshold": 0.5}, "looks like an index"),
        ("a\tb\n1,000\t0\n", {"threshold": 127}, "decimals or thousands"),
        (CLEAN, {"threshold": 127}, "same side of the threshold"),
        ("a,b,label\n0,1,7\n", {"units": ["v0", "v1"]}, "3 columns for 2 units.*'label'"),
        (
            "0,1,1,0,1\n1,1,0,0,1\n",
            {"units": ["a", "b"]},
            "5 columns for 2 units; .*transpose=True",
        ),
        ("a,b,\n0,1,\n0,1,1\n", {}, "line 3, column 3.* has a value in a last column"),
        ("0,,1\n,,\n1,1,1\n", {}, "line 2 could be an empty row"),
        ("n,a\n0,1\n1,1\n2,0\n", {}, "line 4, column 1.*index"),
        ("n,a\n0,1\n1,1\n2,0\n", {"threshold": 0.5}, "looks like an index"),
        ("é,b\n0,1\n".encode("latin-1"), {}, "UTF-8"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
    ],
)
def test_anything_doubtful_is_an_error_with_its_place(read, text, options, message):
    with pytest.raises(rp.InputError, match=f"d.csv: .*{message}"):
        read(text, **options)


def test_options(read):
    assert read("0,127\n128,255\n", threshold=127).to_numpy().tolist() == [[0, 0], [1, 1]]
    assert list(read("0,1\n1,1\n", header=True).shape) == [1, 2]
    assert read("3,5,9\n", header=False, threshold=4).to_numpy().tolist() == [[0, 1, 1]]
    assert read("id,B,a\nann,0,1\n", units=["a", "b"]).to_dict("list") == {"a": [1], "B": [0]}
    assert read("1,\n0,\n", units=["v0", "v1"])[1].isna().all()
    assert read("a,tags\n1,x;y\n0,x;y\n", units=["a"]).to_dict("list") == {"a": [1, 0]}
    assert read("1 0 1\t\n0 1 1\t\n").shape == (2, 3)
    gaps = read("1,,NA\n?,0,nan\nNA,NA,NA\n").to_numpy()
    np.testing.assert_array_equal(gaps, [[1, np.nan, np.nan], [np.nan, 0, np.nan], [np.nan] * 3])


def test_many_blocks_keep_their_order_and_line_numbers(read):
    data = random_rows(70_000, 9)
    text = pd.DataFrame(data).to_csv(header=False, index=False)
    assert np.array_equal(read(gzip.compress(text.encode(), 1), "d.data.gz"), data)
    with pytest.raises(rp.InputError, match="line 70001, column 9"):
        read(text + "0,0,0,0,0,0,0,0,7\n" + text)


def test_bit_strings(read):
    strings = CLEAN.replace(",", "")
    for text in (strings, "state\n" + strings, re.sub(r"(\d+)", r'"\1"', strings)):
        assert read(text).to_numpy().tolist() == CELLS
    assert read(strings, threshold=0.5).to_numpy().tolist() == CELLS
    assert read("100\n11\n0\n", threshold=50)[0].tolist() == [1, 0, 0]
    long = random_rows(30, 784)
    assert np.array_equal(read("\n".join("".join(map(str, row)) for row in long.astype(int))), long)


def test_bit_strings_in_an_array(tmp_path):
    for kind in (str, bytes):
        np.save(tmp_path / "d.npy", np.array(CLEAN.replace(",", "").split(), kind))
        assert rp.load_data(tmp_path / "d.npy").to_numpy().tolist() == CELLS


def test_headings_that_are_also_words_or_numbers(read):
    assert list(read("No,on,rain\n0,1,1\n").columns) == ["No", "on", "rain"]
    items = "30,10,20\n1,0,0\n"
    assert read(items, units=["10", "20", "30"]).to_numpy().tolist() == [[0, 0, 1]]
    assert read("0,1,2\n1,0,0\n", units=["2", "0", "1"]).to_dict("list")["0"] == [1]


def test_a_models_names_for_states(read):
    states = {"pain": ("none", "sévère"), "dose": (5, 20)}
    rbm = rp.RBM.random(2, 1, rng=0).replace(visible_names=list(states), state_names=states)
    for text in ("none,20\nSévère,5\n", "dose;pain\n20;none\n5.0;sévère\n"):
        assert read(text, units=rbm).to_numpy().tolist() == [[0, 1], [1, 0]]
    assert read("None,20\n", units=rbm).to_numpy().tolist() == [[0, 1]]


def test_states_named_by_digits(read):
    rbm = rp.RBM.random(2, 1, rng=0).replace(state_names={"v0": ("01", "02")})
    assert read("01,1\n01,0\n", units=rbm).to_numpy().tolist() == [[0, 1], [0, 0]]


def test_words_keep_their_meaning_beside_grey_values(read):
    assert read("a,b\n200.5,yes\n3,no\n", threshold=127).to_numpy().tolist() == [[1, 1], [0, 0]]


def test_commas_in_an_index_are_not_decimal_commas(read):
    frame = read(";a;b\nRoom 1,2;0,25;0,75\nHall;0,75;0,25\n", threshold=0.5)
    assert frame.to_dict("index") == {"Room 1,2": {"a": 0, "b": 1}, "Hall": {"a": 1, "b": 0}}


def test_rare_large_numbers_are_grey_values(read):
    spikes = read("2,0,1\n0,1,0\n0,0,1\n1,1,0\n", threshold=0)
    assert spikes[0].tolist() == [1, 0, 0, 1]


def test_files_of_named_arrays(tmp_path):
    h5py = pytest.importorskip("h5py")
    cells = np.array(CELLS)
    np.savez(tmp_path / "d.npz", images=cells.reshape(3, 2, 2), temperature=2.0)
    scipy.io.savemat(tmp_path / "d.mat", {"run": {"spikes": scipy.sparse.csc_array(cells * 1.0)}})
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(cells))
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["T=2.27/spins"] = 2 * cells[:, :, None] - 1
    assert [rp.load_data(path).to_numpy().tolist() for path in tmp_path.iterdir()] == [CELLS] * 4
    with h5py.File(tmp_path / "d.h5", "a") as file:
        file["T=2.27/energy"] = [1.0, 0.0, 1.0]
    with pytest.raises(rp.InputError, match=r"key=.*spins \(3, 4, 1\)"):
        rp.load_data(tmp_path / "d.h5")
    assert rp.load_data(tmp_path / "d.h5", key="/T=2.27/spins").to_numpy().tolist() == CELLS


def test_counts_past_the_memory_are_refused_at_once(read):
    with pytest.raises(rp.TooLargeError, match="quarter of the memory"):
        read(f"{10**15},0,1\n", counts=0)


COUNTED = [CELLS[0]] * 7 + [CELLS[1]] + [CELLS[2]] * 2


@pytest.mark.parametrize(
    ("text", "first", "option", "expected"),
    [
        ("Real A 0 1 1 0\nReal B 1 0 0 0\nReal C 1 1 0 1\n", [], "--ignore", CELLS),
        ("0,1,1,0,7\n1,0,0,0,3\n1,1,0,1,9\n", [], "--ignore", CELLS),
        ("7,-1,1,1,-1\n1,1,-1,-1,-1\n2,1,1,-1,1\n", [], "--counts", COUNTED),
        ("7,0,1,1,0\n1,1,0,0,0\n2,1,1,0,1\n", ["--threshold", "0.5"], "--counts", COUNTED),
        ("0110 7\n1000 1\n1101 2\n", ["--threshold", "0.5"], "--counts", COUNTED),
        ("bits,shots\n0110,7\n1000,1\n1101,2\n", [], "--counts", COUNTED),
        ("5,7,9,11\n" + CLEAN, [], "--header", CELLS),
        ("1,a,b,0\n" + CLEAN, [], "--header", CELLS),
    ],
)
def test_following_the_advice_gives_the_right_rows(tmp_path, read, text, first, option, expected):
    with pytest.raises(rp.InputError) as caught:
        read(text, threshold=0.5 if first else None)
    parser = ArgumentParser()
    add_data_reading(parser)
    message = for_command(str(caught.value), parser.parse_args(first)).partition("d.csv")[2]
    assert "=" not in message and "--threshold" not in message
    advised = re.search(rf"{option}( [\d,]+)?", message)[0]
    arguments = parser.parse_args([*first, *shlex.split(advised)])
    assert read_frame(arguments, tmp_path / "d.csv", None).to_numpy().tolist() == expected


def test_the_command_checks_pinned_units(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.uai").write_text("MARKOV 3 2 2 2 3 1 0 2 0 2 2 1 2 2 0 1 4 1 1 1 5 4 1 1 1 3")
    for header, row in (("", "{},0"), ("x1,x0\n", "0,{}")):
        (tmp_path / "d.csv").write_text(header + row.format(1))
        assert command("score", "m.uai", "d.csv", "--visible", "x0,x1", "-o", "o.csv")[0] == 0
        close(np.loadtxt("o.csv", skiprows=1), np.log(6 / 22))
        (tmp_path / "d.csv").write_text(header + row.format(0))
        status, _, error = command("score", "m.uai", "d.csv", "--visible", "x0,x1")
        assert (status, "pins 'x0' at 1" in error) == (2, True)


def test_text_is_scored_without_loading_pandas(tmp_path):
    (tmp_path / "d.csv").write_text("yes,no,1.0,0,0,0,1,1,1\n")
    program = "import sys; from rbm_pgm.cli.main import main\n"
    program += "sys.exit(main(['score', 'example', sys.argv[1]]) or 'pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, tmp_path / "d.csv"], check=True)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_quoted_cell_may_span_lines(read, end):
    head = 'note,"Do you\nsmoke?",b\n5" disk,1,0\n'.replace("\n", end)
    # Enough of them that some span two blocks of the file.
    body = '"said ""no,\n\n0,1\n""",0,1\n'.replace("\n", end) * 60_000
    frame = read(head + body, ignore="note")
    assert list(frame.columns) == [f"Do you{end}smoke?", "b"]
    assert frame.to_numpy().tolist() == [[1, 0]] + [[0, 1]] * 60_000
    with pytest.raises(rp.InputError, match="line 240004, column 3"):
        read(head + body + "x,0,7", ignore="note")


def test_a_number_sign_may_start_a_heading(read):
    assert list(read("# of kids,b\n1,0\n0,0\n").columns) == ["# of kids", "b"]
    assert list(read("# a note\n# of kids;b\nyes;no\n").columns) == ["# of kids", "b"]
    assert read("# kids,b\n1,0\n", units=["b", "# kids"]).to_dict("list") == {
        "b": [0],
        "# kids": [1],
    }


def test_letters_are_headings_above_other_cells(read):
    assert read("y,t\n0,1\n").to_dict("list") == {"y": [0], "t": [1]}
    for cells in ("0,1,1,0", "no,yes,yes,no"):
        assert read(f"x,y,n,t\n{cells}\n").to_dict("list") == {
            "x": [0],
            "y": [1],
            "n": [1],
            "t": [0],
        }


def test_reading_in_threads_leaves_the_warning_filters_alone(tmp_path):
    (tmp_path / "d.csv").write_text("0.0,1.0\n" * 20_000)
    rp.load_data(tmp_path / "d.csv")
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        shapes = {frame.shape for frame in pool.map(rp.load_data, [tmp_path / "d.csv"] * 24)}
    assert (shapes, warnings.filters) == ({(20_000, 2)}, before)


GENES = "Gene\tA\tB\tC\n" + "".join(
    f"g{k}\t" + "\t".join(map(str, row)) + "\n" for k, row in enumerate(np.transpose(CELLS))
)


def test_a_table_with_a_row_for_each_unit_is_transposed(read, tmp_path, command):
    assert read(GENES, ignore=0, transpose=True).to_numpy().tolist() == CELLS
    named = pd.DataFrame(CELLS, list("ABC"), ["g0", "g1", "g2", "g3"], dtype=np.uint8)
    for text in (GENES, GENES.removeprefix("Gene")):
        pd.testing.assert_frame_equal(read(text, transpose=True), named)
    rbm = rp.RBM.random(4, 2, rng=0).replace(visible_names=["g3", "g2", "g1", "g0"])
    rp.save(rbm, tmp_path / "m.npz")
    out = tmp_path / "o.npy"
    assert (
        command("score", tmp_path / "m.npz", tmp_path / "d.csv", "--transpose", "-o", out)[0] == 0
    )
    close(np.load(out)[:, 0], rp.log_likelihood(rbm, np.flip(CELLS, axis=1)))
    assert read("011\n101\n100\n001\n", transpose=True).to_numpy().tolist() == CELLS
    with pytest.raises(rp.InputError, match="no column of counts"):
        read(GENES, transpose=True, counts=1)


def test_matlab_rasters_and_images(tmp_path):
    path, cells = tmp_path / "d.mat", np.array(CELLS, np.uint8)
    for save in (scipy.io.savemat, save_mat_73):
        for stored in (cells.T, scipy.sparse.csc_array(cells.T * 1.0), cells.T.reshape(2, 2, 3)):
            save(path, {"spikes": stored})
            assert rp.load_data(path, transpose=True).to_numpy().tolist() == CELLS
        images = np.empty((1, 3), object)
        images[0] = list(cells.reshape(3, 2, 2))
        save(path, {"dat": images})
        for key in (None, "dat"):
            with pytest.raises(rp.InputError, match=r"a list of 3 arrays of shape \(2, 2\)"):
                rp.load_data(path, key=key)


def test_a_misleading_ending_is_overridden_as_the_error_says(tmp_path, command):
    with open(path := tmp_path / "d.csv", "wb") as file:
        np.save(file, np.eye(9))
    with pytest.raises(rp.InputError, match='pass format="npy"'):
        rp.load_data(path)
    assert np.array_equal(rp.load_data(path, format="npy"), np.eye(9))
    advice = command("score", "example", path)[2].partition("so pass")[2]
    assert command("score", "example", path, *advice.split())[0] == 0


@pytest.mark.parametrize(
    ("text", "doubt"),
    [("1,0,0,\n", "line 1 ends in a separator"), ("M\nF\nF\n", "could be a header or data")],
)
def test_a_file_too_short_to_tell_is_asked_about(tmp_path, text, doubt):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(rp.InputError, match=doubt):
        rp.load_data(tmp_path / "d.csv")


def test_a_model_settles_what_a_trailing_separator_means(tmp_path):
    (tmp_path / "d.csv").write_text("1,0,0,\n")
    for width, row in ((3, [1, 0, 0]), (4, [1, 0, 0, np.nan])):
        found = rp.load_data(tmp_path / "d.csv", units=rp.RBM.random(width, 2, rng=0))
        np.testing.assert_array_equal(found, [row])
