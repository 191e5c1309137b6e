"""On bars and stripes, the bias of CD-k grows with the weights, and more steps help less."""

import rbm_pgm as rp

data = rp.bars_and_stripes(3)
trained = rp.train(data, n_hidden=6, method="exact", rng=0, weight_decay=0.003).rbm

ax = None
for scale in (0.3, 0.5, 0.7, 1.0):
    rbm = trained.replace(
        weights=scale * trained.weights,
        visible_bias=scale * trained.visible_bias,
        hidden_bias=scale * trained.hidden_bias,
    )
    report = rp.cd_bias(rbm, data, ks=[1, 2, 3, 5, 10, 20])
    label = f"largest weight {abs(rbm.weights).max():.1f}, gap {rp.spectral_gap(rbm):.2g}"
    print(f"{label}: the bias of CD-10 has norm {report.set_index('k').bias_norm[10]:.2g}")
    ax = rp.plot_cd_bias(report, ax, label)

ax.set_title("Norm of the bias on bars and stripes")
ax.figure.savefig("cd_bias_grows.png", dpi=110)
