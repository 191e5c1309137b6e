"""A scikit-learn estimator whose score is the true log-likelihood."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array
from rbm_pgm.adapters.sklearn import set_fitted_attributes
from rbm_pgm.inference.question import ask
from rbm_pgm.inference.tables.prediction import predict_proba
from rbm_pgm.learning.likelihood import row_log_likelihoods
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.history import likelihood_is_cheap
from rbm_pgm.learning.training.methods import METHOD_NAMES, METHODS, TrainingSettings, given_options
from rbm_pgm.learning.training.train import all_blas_single_threaded, new_model, train
from rbm_pgm.model.conditionals import draw_hidden
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows

_PASSED_ON = ("learning_rate", "batch_size", "k", "temperatures", "weight_decay", "decay")
# A few passes need small batches to make enough updates. These are `BernoulliRBM`'s.
_FOR_COUNTED_PASSES = {"learning_rate": 0.1, "batch_size": 10}
_WITHOUT_BATCHES = [name for name, method in METHODS.items() if method.negative_phase is None]


class RBMEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`BernoulliRBM`'s interface, with exact scores. `fit` is `train`, with its defaults.

    Parameters
    ----------
    n_components : int, default 16
        Hidden units. Scoring needs an exact log Z, which a few dozen of them put out of reach.
    learning_rate : float, optional
        The step size on the mean update of a batch, as in `BernoulliRBM`.
    batch_size : int, optional
        Rows for each update.
    n_iter : int, optional
        Passes over the data. With it, and in `partial_fit`, `learning_rate` and `batch_size` have
        `BernoulliRBM`'s defaults of 0.1 and 10.
    verbose : int, default 0
        Print a line after each pass, with the exact training log-likelihood if that is cheap.
    random_state : int, RandomState or Generator, optional
        The source of randomness.
    method : str, optional
        As in `train`; "pcd" is `BernoulliRBM`'s rule. By default "auto", or "jump" if `n_iter` or
        `learning_rate` is given. `partial_fit` takes "jump" for "auto", and is absent for "exact".
    k, temperatures, weight_decay, missing : optional
        As in `train`.
    decay : bool, default True
        Let the rate fall linearly to 0 in `fit`. `partial_fit` keeps it constant.
    threshold : float, optional
        Read values above it as 1 and the rest as 0. Without it, input must be binary.

    Attributes
    ----------
    rbm_ : RBM
        The fitted model.
    choices_ : tuple of str
        What `fit` chose and why, as in `Training`.
    components_, intercept_visible_, intercept_hidden_ : ndarray
        Copies of the model's parameters, as in `BernoulliRBM`.
    h_samples_ : (chains, n_components) ndarray
        The hidden states at which `partial_fit` starts its chains. `fit` draws them given the data.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rows = [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 500
    >>> fitted = rp.RBMEstimator(4, random_state=0).fit(rows)
    >>> fitted.score(rows) > -1
    True
    >>> fitted.inverse_transform(fitted.transform(rows[:1])).round().tolist()
    [[1.0, 1.0, 1.0, 0.0, 0.0, 0.0]]
    """

    __module__ = "rbm_pgm"  # So a pickle has the public name, and survives a move of this file.
    _seed: int  # For the next call that draws.

    def __init__(
        self,
        n_components: int = 16,
        *,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        n_iter: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
        method: str | None = None,
        k: int = 1,
        temperatures: int | None = None,
        weight_decay: float | None = None,
        decay: bool = True,
        threshold: float | None = None,
        missing: str = "error",
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.verbose = verbose
        self.random_state = random_state
        self.method = method
        self.k = k
        self.temperatures = temperatures
        self.weight_decay = weight_decay
        self.decay = decay
        self.threshold = threshold
        self.missing = missing

    def fit(self, X: Any, y: Any = None) -> "RBMEstimator":
        """Train from a fresh start."""
        X, rng, method = self._binary(X, reset=True), self._first_generator(), self._method()
        rows, options = self._rows(X), self._options(method, self.n_iter)
        training = train(
            X,
            checks.whole_number(self.n_components, "n_components"),
            method,
            rng,
            missing=self.missing,
            monitor=None if method == "auto" else False,
            callback=partial(_report, rows) if self.verbose else None,
            **options,
        )
        if training.interrupted:  # A search over parameters must stop too.
            raise KeyboardInterrupt
        self.choices_ = training.choices
        count = min(options.get("batch_size", TrainingSettings.batch_size), rows.count)
        starts = Examples.of(rows).sample(count, rng)
        return self._keep(self._named(training.rbm), draw_hidden(training.rbm, starts, rng), rng)

    @available_if(lambda self: self.method not in _WITHOUT_BATCHES)
    def partial_fit(self, X: Any, y: Any = None) -> "RBMEstimator":
        """One pass over `X` in batches of `batch_size`, keeping the chains between calls."""
        from rbm_pgm.learning.training.stochastic_ascent import StochasticAscent

        is_new, method = not hasattr(self, "rbm_"), METHODS.get(self._method(), METHODS["jump"])
        examples = Examples.of(self._rows(self._binary(X, reset=is_new)))
        settings = method.settings(examples, self._options(method.name, 1) | {"decay": False})
        if is_new:
            rng = self._first_generator()
            n_hidden = checks.whole_number(self.n_components, "n_components")
            start, chains = self._named(new_model(examples, None, n_hidden, None, rng)), None
        else:
            rng, start, chains = np.random.default_rng(self._seed), self.rbm_, self.h_samples_
        with all_blas_single_threaded():
            ascent = StochasticAscent(start, examples, settings, rng, chains=chains)
            return self._keep(ascent.run(), ascent.hidden_states(), rng)

    def transform(self, X: Any) -> Array:
        """P(h = 1 | v) for each row, with any missing cells summed out exactly."""
        check_is_fitted(self, "rbm_")
        X = self._binary(X)
        if self._rows(X).allow_missing:
            return predict_proba(self.rbm_, X, self.rbm_.hidden_names).to_numpy(copy=True)
        return self.rbm_.hidden_given(X)

    def inverse_transform(self, X: Any) -> Array:
        """P(v = 1 | h) for each row of hidden states, or of the means that `transform` gives."""
        check_is_fitted(self, "rbm_")
        return self.rbm_.visible_given(check_array(X, accept_sparse="csr"))

    def gibbs(self, v: Any) -> Array:
        """The visible states, as booleans, after one Gibbs step from one row or many."""
        check_is_fitted(self, "rbm_")
        is_single = np.ndim(v) == 1
        if is_single:
            v = v.to_frame().T if hasattr(v, "to_frame") else [v]
        rows = rows_for(self.rbm_, self._binary(v))
        rng = np.random.default_rng(self._seed)
        hidden = draw_hidden(self.rbm_, rows.to_array(), rng)
        visible, self._seed = draw_hidden(self.rbm_.T, hidden, rng).view(bool), _next_seed(rng)
        return visible[0] if is_single else visible

    def score_samples(self, X: Any) -> Array:
        """The exact log-likelihood of each row."""
        check_is_fitted(self, "rbm_")
        return row_log_likelihoods(ask(self.rbm_), self._rows(self._binary(X)))

    def score(self, X: Any, y: Any = None) -> float:
        """The exact mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def _binary(self, X: Any, reset: bool = False) -> Any:
        finite = "allow-nan" if self.missing == "marginalize" or self.threshold is None else True
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=finite, reset=reset)
        if self.threshold is None:
            return X
        threshold = checks.finite_number(self.threshold, "threshold")
        if hasattr(X, "toarray") and (threshold < 0 or np.isnan(X.data).any()):
            X = X.toarray()
        if hasattr(X, "toarray") or not np.isnan(X).any():
            return threshold < X
        return np.where(np.isnan(X), np.nan, threshold < X)

    def _rows(self, X: Any) -> Rows:
        return rows_for(None, X, missing=self.missing)

    def _method(self) -> str:
        if self.method is not None:
            return checks.one_of(self.method, "method", METHOD_NAMES)
        return "auto" if self.n_iter is None and self.learning_rate is None else "jump"

    def _options(self, method: str, n_iter: int | None) -> dict[str, Any]:
        """For `train`."""
        options = given_options(**{name: getattr(self, name) for name in _PASSED_ON})
        if n_iter is None:
            return options
        defaults = {} if method in _WITHOUT_BATCHES else _FOR_COUNTED_PASSES
        return defaults | options | {"epochs": checks.whole_number(n_iter, "n_iter")}

    def _first_generator(self) -> np.random.Generator:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            seeds = check_random_state(self.random_state).randint(1 << 31, size=4)
            return np.random.default_rng(seeds)
        return checks.generator(self.random_state)

    def _named(self, rbm: RBM) -> RBM:
        names = getattr(self, "feature_names_in_", None)
        return rbm if names is None else rbm.replace(visible_names=names, hidden_names=None)

    def _keep(self, rbm: RBM, chains: Array, rng: np.random.Generator) -> "RBMEstimator":
        """All that is kept is the model, arrays and a seed, so that a pickle names nothing else."""
        self.rbm_, self.h_samples_, self._seed = rbm, chains.astype(np.float64), _next_seed(rng)
        set_fitted_attributes(self, rbm)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing == "marginalize"
        return tags


__test__ = {"RBMEstimator": RBMEstimator}  # doctest passes over a class that names another module.


def _next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def _report(rows: Rows, epoch: int, rbm: RBM) -> None:
    line, prior = f"[RBMEstimator] Iteration {epoch}", ask(rbm)
    if likelihood_is_cheap(prior, rows):
        line += f", log-likelihood = {row_log_likelihoods(prior, rows).mean():.4f}"
    print(line)
