"""A run's plan: the shards that it has to do. Each later stage reads it from the corpus."""

from collections.abc import Sequence
from typing import NamedTuple

from arcmill.corpus.job import Job
from arcmill.corpus.ledger.shards import WORK, Piece, Shard, default_shard_bytes, pack, weight_of
from arcmill.corpus.options import MIB
from arcmill.corpus.tables.manifest import Manifest
from arcmill.errors import UsageError
from arcmill.settings import Settings

PLAN_FILE = f"{WORK}/plan.json"
# A file is cut only if that gives shards worth having.
_CUT_ABOVE = 1.5


class Plan(Settings):
    job: Job
    shards: tuple[Shard, ...]


class Outline(NamedTuple):
    """A plan whose large files are still to be cut."""

    shards: list[Shard]
    uncut: list[Piece]

    @property
    def tasks(self) -> int:
        pieces = sum(weight_of(large.source) // large.cut_bytes + 1 for large in self.uncut)
        return len(self.shards) + pieces


def outline(job: Job, pending: Sequence[Piece]) -> Outline:
    size = shard_bytes(job, [weight_of(piece.source) for piece in pending])
    small, uncut = [], []
    for piece in pending:
        if piece.cut_bytes or weight_of(piece.source) > _CUT_ABOVE * size:
            uncut.append(piece._replace(cut_bytes=piece.cut_bytes or size))
        else:
            small.append(piece)
    return Outline(list(pack(small, size, job.recipe)), uncut)


def shard_bytes(job: Job, weights: Sequence[int]) -> int:
    shard_mb = job.options.shard_mb
    return max(int(shard_mb * MIB), 1) if shard_mb else default_shard_bytes(weights)


def kept_columns(manifest: Manifest, wanted: dict[str, str], out: str) -> dict[str, str]:
    """The corpus's kept columns after a run that keeps these. It may add some, and drop none."""
    if not any(bundle.rows("documents") for bundle in manifest.bundles):
        return wanted
    if not manifest.kept.items() <= wanted.items():
        listed = ",".join(f"{name}:{kind}" for name, kind in manifest.kept.items())
        raise UsageError(
            f"{out} keeps {listed}: give the same --keep, to which you may add, or another --out"
        )
    return manifest.kept | wanted
