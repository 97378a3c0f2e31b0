"""PyKEEN's ComplEx on a split of crossnet's, for the parts `ranking` and `quality`."""

import logging
import time
import warnings

import benchmarks.torchscript  # noqa: F401  # isort: skip
import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory

from crossnet.config.compose import compose
from crossnet.data.split import split_study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.triples import TripleEvaluator
from crossnet.jobs.source import read_study
from crossnet.scoring.triples import TripleScorer
from crossnet.training.calibration import QUESTIONS
from crossnet.training.plan import Plan

RANK = 128


def prepare(**settings):
    config = compose(
        {"model": "single", "trainer.enable_progress_bar": False, "trainer.accelerator": "cpu", **settings}
    )
    plan = Plan.of(config)
    return plan, split_study(read_study(config), plan.split)


class Peer:
    """PyKEEN's ComplEx on the only graph of a split."""

    def __init__(self, split, n3=0.0):
        self.split, (each,) = split, split.graphs.values()
        self.train, self.valid = (
            torch.tensor(links.tuples[:, [0, 2, 1]]) for links in (each.train, each.held_out["valid"].links)
        )
        sizes = each.graph.size, len(each.graph.relations)
        self.factory = CoreTriplesFactory.create(self.train, *sizes, create_inverse_triples=True)
        small = {
            f"{part}_initializer": lambda x: torch.nn.init.normal_(x, std=0.001)
            for part in ("entity", "relation")
        }
        penalty = {"p": 3.0, "weight": n3, "normalize": False}
        self.model = ComplEx(
            triples_factory=self.factory, embedding_dim=RANK, loss="crossentropy", random_seed=0,
            regularizer="powersum" if n3 else None, regularizer_kwargs=penalty, **small,
        )  # fmt: skip

    def mrr(self, batch_size=256):
        evaluator = RankBasedEvaluator(metrics=["mrr"], add_defaults=False)
        results = evaluator.evaluate(
            self.model, self.valid, batch_size, use_tqdm=False, additional_filter_triples=[self.train]
        )
        return results.get_metric("both.realistic.mrr")

    def as_scorer(self):
        entities, relations = (
            torch.cat([each().real, each().imag], dim=1).detach()
            for (each,) in (self.model.entity_representations, self.model.relation_representations)
        )
        inverses_last = torch.cat([relations[0::2], relations[1::2]])
        return TripleScorer(entities, torch.ones(len(entities), dtype=torch.bool), inverses_last, 2)

    def curve(self, rate, batch_size, epochs):
        optimizer = torch.optim.Adagrad(self.model.get_grad_params(), lr=rate)
        loop = LCWATrainingLoop(
            model=self.model,
            triples_factory=self.factory,
            optimizer=optimizer,
            automatic_memory_optimization=False,
        )
        curve = Curve(self)
        loop.train(
            self.factory,
            num_epochs=epochs,
            batch_size=batch_size,
            use_tqdm=False,
            callbacks=curve,
            pin_memory=False,
        )
        return curve.points


class Curve(TrainingCallback):
    """(seconds of training, validation MRR) after each epoch, until two in a row bring no gain."""

    def __init__(self, peer):
        super().__init__()
        self.peer, self.points, self.spent, self.since = peer, [], 0.0, time.perf_counter()

    def post_epoch(self, epoch, epoch_loss, **_):
        self.spent += time.perf_counter() - self.since
        self.points.append((self.spent, our_mrr(self.peer.split, self.peer.as_scorer(), QUESTIONS)))
        self.training_loop._should_stop = max(self.points, key=lambda point: point[1]) not in self.points[-2:]
        self.since = time.perf_counter()


def our_mrr(split, scorer, skip=0):
    """On the validation triples, less the first `skip` in the order in which calibration takes them."""
    (name,) = split.graphs
    evaluator = TripleEvaluator(split, name, "valid", EvaluationSettings())
    places = np.sort(np.random.default_rng(1).permutation(len(evaluator.links))[skip:])
    return float((1 / evaluator.ranks(scorer, places).filtered).mean())


def quieten():
    for library in ("pykeen", "torch_max_mem"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="pykeen|torch_max_mem")
