"""Train on bars and stripes from one start by all four methods, and draw the true likelihoods."""

import math

import rbm_pgm as rp

data = rp.bars_and_stripes(3)
start = rp.RBM.random(9, 6, rng=0, scale=0.1)

ax = None
for method in ("exact", "expected-cd", "cd", "pcd"):
    run = rp.train(data, method=method, start=start, epochs=4000, rng=0)
    print(f"{method}: {run.history['train_log_likelihood'].iloc[-1]:.3f}")
    ax = rp.plot_history(run, ax, label=method)

ax.axhline(-math.log(len(data)), color="grey", linestyle=":")
ax.set_title("Bars and stripes; the dotted line is the best possible")
ax.figure.savefig("four_methods.png", dpi=110)
