"""The options that name a data file and say how to read it."""

import argparse
from argparse import ArgumentParser, Namespace
from typing import Any

from rbm_pgm.cli.models import comma_list
from rbm_pgm.cli.outputs import InputPath
from rbm_pgm.io.data.layout import DataOptions
from rbm_pgm.io.data.tables import BinaryTable, as_frame, read_table
from rbm_pgm.model.columns import WantedUnits
from rbm_pgm.model.inputs import MISSING, wanted_by
from rbm_pgm.model.rbm import RBM


def add_data(parser: ArgumentParser) -> None:
    formats = "delimited text, .npy, .npz, .mat, .h5 or .parquet"
    parser.add_argument("data", type=InputPath, metavar="DATA", help=formats)
    add_data_reading(parser)


def add_data_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add("--threshold", type=float, help="read values above this as 1, and the rest as 0")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add(
        "--ignore",
        action="extend",
        type=comma_list,
        metavar="COLUMNS",
        help="leave these out, by heading or by position from 0, such as id,label or 0,1",
    )
    add("--counts", metavar="COLUMN", help="the column that says how often each row occurred")
    add("--key", metavar="NAME", help="the array to read, in a file that holds several")
    add("--transpose", action="store_true", help="the file has a row for each unit")
    add("--data-format", metavar="ENDING", help="such as csv or npy, if the file's own misleads")


def add_missing(parser: ArgumentParser) -> None:
    meaning = "refuse missing cells (the default), or sum them out"
    parser.add_argument("--missing", choices=MISSING, default="error", help=meaning)


def read_frame(arguments: Namespace, path: str, rbm: RBM | None) -> Any:
    """The cells under their labels, or as an array if the file has none and there is a model."""
    table = read_file(arguments, path, WantedUnits() if rbm is None else wanted_by(rbm))
    return table.cells if rbm is not None and table.labels is None else as_frame(table)


def read_file(arguments: Namespace, path: str, wanted: WantedUnits, **more: Any) -> BinaryTable:
    """`more` has further `DataOptions`. By default, missing cells are allowed as --missing says."""
    options = DataOptions(
        threshold=arguments.threshold,
        header=arguments.header,
        ignore=arguments.ignore or (),
        counts=arguments.counts,
        key=arguments.key,
        transpose=arguments.transpose,
        format=arguments.data_format,
        wanted=wanted,
        allow_missing=getattr(arguments, "missing", "error") == "marginalize",
    )
    return read_table(path, options._replace(**more))
