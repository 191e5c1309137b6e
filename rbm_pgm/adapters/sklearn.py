"""scikit-learn's `BernoulliRBM`, both ways."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.errors import InputError
from rbm_pgm.model.columns import were_never_named
from rbm_pgm.model.inputs import wanted_by
from rbm_pgm.model.rbm import RBM, with_known_layers

if TYPE_CHECKING:
    from sklearn.neural_network import BernoulliRBM


def from_sklearn(estimator: Any) -> RBM:
    """The model of a fitted `BernoulliRBM`.

    Parameters
    ----------
    estimator : BernoulliRBM
        Its feature names, if it has them, become the names of the visible units.

    Returns
    -------
    RBM

    Raises
    ------
    InputError
        If it is not a fitted `BernoulliRBM`.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> from sklearn.neural_network import BernoulliRBM
    >>> fitted = BernoulliRBM(2, random_state=0).fit([[0, 1, 1], [1, 0, 0]])
    >>> rp.from_sklearn(fitted).shape
    (3, 2)
    """
    if not hasattr(estimator, "intercept_hidden_"):
        raise InputError(f"expected a fitted BernoulliRBM, not {estimator!r}")
    return RBM(
        np.transpose(estimator.components_),
        estimator.intercept_visible_,
        estimator.intercept_hidden_,
        visible_names=getattr(estimator, "feature_names_in_", None),
    )


def to_sklearn(rbm: RBM) -> "BernoulliRBM":
    """A fitted `BernoulliRBM` with the same distribution.

    Parameters
    ----------
    rbm : RBM
        The model. Names that you gave its visible units become the feature names.

    Returns
    -------
    BernoulliRBM
        It has no mask and no `log_constant`, and takes data as 0 and 1 only.

    Raises
    ------
    InputError
        If the model's layers were guessed.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.to_sklearn(rp.RBM.random(3, 2, rng=0)).transform([[1, 0, 1]]).shape
    (1, 2)
    """
    from sklearn.neural_network import BernoulliRBM

    estimator = BernoulliRBM(n_components=with_known_layers(rbm).shape[1])
    set_fitted_attributes(estimator, rbm)
    if not were_never_named(wanted_by(rbm)):
        estimator.feature_names_in_ = np.array(rbm.visible_names, dtype=object)
    return estimator


def set_fitted_attributes(estimator: Any, rbm: RBM) -> None:
    estimator.components_ = rbm.weights.T.copy()
    estimator.intercept_visible_ = rbm.visible_bias.copy()
    estimator.intercept_hidden_ = rbm.hidden_bias.copy()
    estimator.n_features_in_, estimator._n_features_out = rbm.shape
