"""Exact inference for many rows at once.

A row's observed cells are evidence, and its missing cells, or *gaps*, are summed out. `blocks`
takes a table a block of rows at a time, within the budget. It gives each distinct row of a block
to the cheapest `Method`, and the methods write their answers into one `RowResults`. They share
the interface in `method`.

- `listing` lists the states of a row's few gaps, and sums the other layer in closed form;
- `shared_gaps` sweeps the hidden states once for all rows that have the same gaps;
- `own_gaps` sweeps them once for rows whose gaps differ;
- `one_by_one` asks an engine about each row.

`prediction` builds `predict` and `predict_proba` on these.
"""
