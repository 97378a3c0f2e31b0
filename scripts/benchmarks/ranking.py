"""Filtered ranks of a knowledge graph's validation triples, beside PyKEEN.

Both use ComplEx of 256 reals per entity with reciprocal relations. Times leave out reading the data.
"""

from common import peak_gb, timed

from benchmarks.pykeen_peer import Peer, our_mrr, prepare, quieten
from crossnet.data.matrices import with_inverses


def options(parser):
    parser.add_argument("--dataset", default="fb15k237", help="a data set of one graph")


def run(arguments):
    quieten()
    _, split = prepare(dataset=arguments.dataset)
    peer = Peer(split)
    scorer = peer.as_scorer()
    our_mrr(split, scorer)  # loads the compiled kernel
    ours, our_result = timed(our_mrr, split, scorer)
    print(f"crossnet {ours:.2f} s, MRR {our_result:.6f}, peak memory of the process {peak_gb():.2f} GB")
    with_rules = scorer.with_rules(
        with_inverses(peer.train.numpy()[:, [0, 2, 1]], len(scorer.relations) // 2)
    )
    print(f"crossnet with rules, which PyKEEN lacks: {timed(our_mrr, split, with_rules)[0]:.2f} s")
    for batch_size in (256, 1024):
        theirs, result = timed(peer.mrr, batch_size)
        print(f"PyKEEN, batches of {batch_size}: {theirs:.2f} s, MRR {result:.6f}: {theirs / ours:.1f}x")
