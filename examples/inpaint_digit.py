"""Fill in the lower half of digits that the model has not seen, with exact posterior marginals."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import rbm_pgm as rp

digits = (load_digits().data > 7).astype(int)
held_out, rbm = digits[:6], rp.train(digits[6:], n_hidden=20, rng=0).rbm

figure, axes = plt.subplots(2, len(held_out), figsize=(9, 3.2), layout="constrained")
for digit, above, below in zip(held_out, *axes, strict=True):
    upper_half = dict(zip(rbm.visible_names[:32], digit[:32], strict=True))
    filled = rp.infer(rbm, upper_half).marginals.visible
    print(f"{((filled > 0.5) == digit)[32:].sum()} of 32 hidden pixels are right")
    for ax, image in ((above, digit), (below, filled)):
        ax.imshow(image.reshape(8, 8), cmap="Greys", vmin=0, vmax=1)
        ax.axhline(3.5, color="orange")
        ax.set(xticks=[], yticks=[])

axes[0, 0].set_ylabel("digit")
axes[1, 0].set_ylabel("given upper half")
figure.savefig("inpaint_digit.png", dpi=90)
