"""The six steps of a retraining. Each can be run again, and returns its figures.

Only `train` needs torch.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from arcmill.errors import ArcmillError, require_extra
from arcmill.evaluation import evaluate, measure_throughput
from arcmill.models.loaded import LoadedModel
from arcmill.models.locate import pin_model
from arcmill.models.options import ParserOptions
from arcmill.models.registry import mlflow_client
from arcmill.operations.candidates.candidate import (
    Candidate,
    CandidateRecord,
    open_candidate,
    source_versions,
    take_snapshot,
)
from arcmill.operations.candidates.champions import (
    RegisteredParser,
    log_relations,
    relations_markdown,
)
from arcmill.operations.candidates.promotion import Measurement, by_relation, decide, las_gain
from arcmill.operations.retraining import Retraining
from arcmill.training.recipe import Recipe, load_recipe
from arcmill.training.tracking import MODEL_TAG, Tracker, open_tracker
from arcmill.trees.treebank import read_treebank

if TYPE_CHECKING:
    from mlflow import MlflowClient

Report = dict[str, Any]

_THROUGHPUT_ROUNDS = 3
# A run's description is a tag, which every MLflow store takes up to 5,000 characters of.
_TABLE_CHARS = 4000


def run_steps(
    retraining: Retraining, names: Sequence[str], *, force: bool = False
) -> Iterator[tuple[str, Report]]:
    """Run the named steps in order, up to a check that finds nothing changed."""
    with (
        mlflow_client(create=True) as client,
        open_candidate(retraining.work, retraining.model_name) as candidate,
    ):
        steps = Steps(retraining, candidate, client, force)
        for name in names:
            report = getattr(steps, name)()
            yield name, report
            if report.get("changed") is False:
                return


@dataclass(frozen=True)
class Steps:
    retraining: Retraining
    candidate: Candidate
    client: "MlflowClient"
    # Train afresh, even from the data and recipe that were last decided on.
    force: bool = False

    def check(self) -> Report:
        recipe = load_recipe(self.retraining.recipe, self.retraining.set)
        snapshot = take_snapshot(self.retraining, recipe, source_versions(self.retraining, recipe))
        # The DAG then reparses the feeds, even if it skips the training.
        rollback = {"rolled_back": True} if self._registered.is_rolled_back() else {}
        if snapshot is None:
            return {"changed": False, "corrected_sentences": 0, **rollback}
        fingerprint = snapshot.fingerprint
        resumes = not self.force and self.candidate.can_resume(fingerprint)
        changed = self.force or resumes or fingerprint != self._registered.last_decided()
        rules = self.retraining
        same_program = rules.executable_of("train") == rules.executable_of("check")
        if changed and same_program and not rules.runs_elsewhere:
            require_extra("torch", "train", "training")
        if changed and not resumes:
            progress = CandidateRecord(
                fingerprint=fingerprint,
                recipe=recipe.model_dump(mode="json"),
                start_from=self._starting_model(),
            )
            self.candidate.begin(progress, snapshot.splits)
        return {"changed": changed, "fingerprint": fingerprint, **snapshot.counts, **rollback}

    def train(self) -> Report:
        progress, name = self.candidate.progress, self.retraining.model_name
        if not progress.trained:
            require_extra("torch", "train", "training")
            from arcmill.training.run import train_model

            with open_tracker(
                None,
                experiment=name,
                run_name=f"{name}-{progress.fingerprint[:6]}",
                run_id=progress.run_id,
            ) as tracker:
                self.candidate.update(run_id=tracker.run_id)
                tracker.log_params(
                    {
                        "source": self.retraining.model_dump(
                            include={"train", "corrections"}, exclude_none=True
                        )
                    }
                )
                test = self.candidate.split("test")
                train_model(
                    Recipe.checked(progress.recipe, self.retraining.recipe),
                    train=str(self.candidate.split("train")),
                    dev=str(self.candidate.split("dev")),
                    test=str(test) if test.exists() else None,
                    out=self.candidate.model,
                    tracker=tracker,
                    start_from=progress.start_from,
                )
            self.candidate.update(trained=True)
        return {"run_id": self.candidate.progress.run_id}

    def evaluate(self) -> Report:
        self._after("train", "trained", undecided=True)
        rival = self._registered.champion()
        # Figures from an earlier try may be another champion's.
        self.candidate.update(rival=rival, dev_las=None, gain=None, words_per_second=None)
        dev = read_treebank(str(self.candidate.split("dev")))
        results = {role: evaluate(parser, dev) for role, parser in self._parsers().items()}
        las = {role: result.scores["las"].f1 for role, result in results.items()}
        parses = {role: result.parsed for role, result in results.items()}
        report = {"champion_version": rival, **self._log_pair("dev_las", las)}
        gain, relations = None, by_relation(dev.sentences, parses)
        log_relations(self.client, self._tracker.run_id, relations)
        if rival is not None:
            pair = parses["candidate"], parses["champion"]
            gain = las_gain(dev.sentences, *pair, self.retraining.gain_confidence)
            report |= self._log_pair("las_gain", {"measured": gain.las, "least": gain.lower_bound})
        self.candidate.update(dev_las=las, gain=gain, relations=tuple(relations))
        return report

    def throughput(self) -> Report:
        self._after("evaluate", "dev_las", undecided=True)
        dev = read_treebank(str(self.candidate.split("dev")))
        share = self.retraining.throughput_words / dev.sentences.word_count
        documents = (dev.documents * math.ceil(share))[: math.ceil(share * len(dev.documents))]
        parsers = self._parsers()
        best = dict.fromkeys(parsers, 0.0)
        # By turns, and the best round of each, so that a busy moment does not decide.
        for _ in range(_THROUGHPUT_ROUNDS):
            for role, parser in parsers.items():
                result = measure_throughput(parser, documents)
                best[role] = max(best[role], result.words_per_second)
        self.candidate.update(words_per_second=best)
        self._tracker.log_params({"compared_on": result.hardware})
        return {"hardware": result.hardware, **self._log_pair("words_per_second", best)}

    def register(self) -> Report:
        self._after("throughput", "words_per_second")
        run_id = self._tracker.run_id
        version = self._registered.register(
            run_id, self.client.get_run(run_id).data.tags[MODEL_TAG]
        )
        own = self._measurements()["candidate"]
        self._registered.tag(
            version, dev_las=f"{own.dev_las:.2f}", words_per_second=f"{own.words_per_second:.0f}"
        )
        self.candidate.update(version=version)
        return {"registered": self._registered.uri(version)}

    def promote(self) -> Report:
        progress = self._after("register", "version")
        self._after("throughput", "words_per_second")
        assert progress.version is not None
        if progress.rival is not None:
            self._after("evaluate", "gain")
        measured = self._measurements()
        decision = decide(
            measured["candidate"], measured.get("champion"), progress.gain, self.retraining
        )
        # Run again after a rollback, this must not undo it.
        if not progress.decided:
            self._registered.apply(progress.version, decision, progress.rival, progress.fingerprint)
            self.client.set_tag(self._tracker.run_id, "decision", decision.verdict)
            note = f"{decision.summary}\n\n{relations_markdown(progress.relations, _TABLE_CHARS)}"
            self.client.set_tag(self._tracker.run_id, "mlflow.note.content", note)
            self.candidate.update(decided=True)
        self.candidate.drop_files()
        return {
            "promoted": decision.promote,
            "reason": decision.reason,
            "champion": self._registered.champion(),
        }

    @property
    def _registered(self) -> RegisteredParser:
        return RegisteredParser(self.client, self.retraining.model_name)

    @property
    def _tracker(self) -> Tracker:
        return Tracker(self.client, str(self.candidate.progress.run_id))

    def _starting_model(self) -> str | None:
        """With a treebank at hand, a first champion is trained from nothing."""
        wanted, own = self.retraining.start_from, self.retraining.champion
        if not wanted or (
            wanted == own and self.retraining.train and not self._registered.champion()
        ):
            return None
        return pin_model(wanted)

    def _after(self, step: str, result: str, *, undecided: bool = False) -> CandidateRecord:
        """The progress so far, which must hold the `result` of `step`."""
        progress = self.candidate.progress
        if not getattr(progress, result):
            raise ArcmillError(f"run the step '{step}' first")
        if undecided and progress.decided:
            raise ArcmillError("the last candidate is decided on: start again from 'check'")
        return progress

    def _parsers(self) -> dict[str, LoadedModel]:
        models = {"candidate": str(self.candidate.model)}
        if (rival := self.candidate.progress.rival) is not None:
            models["champion"] = self._registered.uri(rival)
        device = self.retraining.device
        return {
            role: LoadedModel(ParserOptions(model=m, device=device)) for role, m in models.items()
        }

    def _measurements(self) -> dict[str, Measurement]:
        progress = self.candidate.progress
        las, speed = progress.dev_las or {}, progress.words_per_second or {}
        return {role: Measurement(las[role], speed[role]) for role in las}

    def _log_pair(self, metric: str, values: dict[str, float]) -> dict[str, float]:
        metrics = {f"{role}_{metric}": value for role, value in values.items()}
        self._tracker.log_metrics(metrics)
        return {name: round(value, 2) for name, value in metrics.items()}
