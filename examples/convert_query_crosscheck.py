"""Take a model to pgmpy and to a UAI file, ask it questions, and cross-check the answers."""

import rbm_pgm as rp

rbm = rp.RBM(
    weights=[[2.0, 0.5], [2.5, 0.0], [0.0, 3.0]],
    visible_bias=[-2.0, -2.5, -1.5],
    hidden_bias=[-3.0, -2.0],
    mask=[[1, 1], [1, 0], [0, 1]],
    visible_names=["cough", "fever", "sneezing"],
    hidden_names=["flu", "allergy"],
)

network = rp.to_markov_network(rbm)
rp.save(rbm, "symptoms.uai")
print("Z by pgmpy's own product:", network.get_partition_function())
print("Z of the network, read back:", rp.infer(rp.from_markov_network(network)).z)
print("Z of the file, read back:", rp.infer(rp.load("symptoms.uai")).z)

evidence = {"cough": 1, "fever": 1}
posterior = rp.infer(rbm, evidence)
print(posterior.query(["flu", "allergy"]))
print("likeliest causes:", posterior.marginal_map(["flu", "allergy"]))

check = rp.crosscheck(rbm, evidence)
print(check)
raise SystemExit(not check.ok)
