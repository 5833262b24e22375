"""Repairs what `verify` finds: bookkeeping from its spare copy, and parts by parsing again."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from arcmill.corpus.format.change_log import REMOVED, keys_in
from arcmill.corpus.format.claim import claimed, new_run_id
from arcmill.corpus.format.deleted import LISTS, read_deleted
from arcmill.corpus.format.faults import InputFault, update_faults
from arcmill.corpus.format.folder import find_folder, has_lost_description, open_folder
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import (
    OF_REJECTS,
    Bundle,
    read_description,
    read_manifest,
    sound_copy,
    write_description,
)
from arcmill.corpus.format.opening import open_ledger
from arcmill.corpus.format.parts import (
    column_of,
    part_fault,
    reject_sources,
    rows_by_source,
    rows_of,
    stored_keys,
)
from arcmill.corpus.format.runs import history_is_whole, mend_history
from arcmill.corpus.format.sources import HAS_ROWS, Register, SourceEntry
from arcmill.corpus.format.tables import keyed_tables, tables
from arcmill.corpus.job import AT_FIRST, IMPORTED, Job, options_digest
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.run.commands import run_claimed
from arcmill.corpus.run.planner import Request
from arcmill.corpus.upkeep.reparsing import jobs_by_options, parse_again
from arcmill.corpus.upkeep.verify import check_rows
from arcmill.errors import ArcmillError
from arcmill.inputs.listing import list_sources
from arcmill.inputs.reader import format_of
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, shown
from arcmill.models.options import AUTO
from arcmill.storage.folders import Storage, exists


def repair(location: str, options: ParseOptions, drop: bool) -> Iterator[str]:
    """Says what it has done, and what it will not do unasked.

    A model that is set in `options` stands in for one that is gone.
    """
    storage, run_id = Storage(location), new_run_id("repair")
    if not find_folder(storage) and has_lost_description(storage):
        write_description(storage)
    open_folder(location)
    with claimed(storage, run_id, options.lease) as claim:
        description = read_description(storage)
        if description and description.version > 1 and recover_register(storage, claim.number):
            yield "made the list of sources anew: the next parse reads each of them again"
        ledger = open_ledger(storage, claim.number, repairing=True)
        run = Job(out=storage.url, options=options, model="").begun(run_id, time.time())
        yield from _Repair(ledger, run, drop).steps()


class _Repair:
    def __init__(self, ledger: Ledger, run: Job, drop: bool) -> None:
        self._ledger, self._run, self._drop = ledger, run, drop
        self._job_for, self._by_options = cache(self._find_job), jobs_by_options(ledger, run)
        self._models: dict[int, str] = {}

    def steps(self) -> Iterator[str]:
        ledger = self._ledger
        ledger.register.unsaved = True
        lists = {
            kind: read_deleted(ledger, kind) for kind in LISTS if kind in ledger.manifest.lists
        }
        ledger.commit(lists=lists)
        if not history_is_whole(ledger.storage):
            mend_history(ledger.storage)
        damage = [(bundle, self._damaged_tables(bundle)) for bundle in ledger.manifest.bundles]
        parsed = ((bundle, tables - {"rejects"}) for bundle, tables in damage)
        derived = {name for name, table in tables().items() if table.rebuildable}
        yield from self._parse_stored_text([b for b, own in parsed if own and own <= derived])
        sound = {id(bundle) for bundle, tables in damage if not tables}
        yield from self._take_out([b for b in ledger.manifest.bundles if id(b) not in sound])
        yield from self._parse_sources()

    def _damaged_tables(self, bundle: Bundle) -> set[str]:
        storage = self._ledger.storage
        tables = {table for table in bundle.parts if part_fault(storage, bundle, table)}
        return tables or (set(bundle.parts) if any(check_rows(storage, bundle)) else set())

    def _find_job(self, model_id: str, digest: str) -> Job | None:
        """With the model of that id if it can be found, or else the user's."""
        job_for = self._by_options
        name = self._ledger.manifest.models.get(model_id) or model_id.rpartition("-")[0]
        with suppress(ArcmillError, OSError):
            if (job := job_for(name, digest)).model == model_id:
                return job
        options = self._run.options
        return job_for(options.model, digest) if "model" in options.model_fields_set else None

    def _importing_job(self) -> Job:
        run = self._run
        return Job.for_importing(run.out, run.options).begun(run.run_id, run.started)

    def _routing_job(self, model_id: str, digest: str) -> Job | None:
        """If that model was one of several, since its source may hold other languages too."""
        if model_id not in {model for _, model in self._ledger.manifest.routes.values()}:
            return None
        return self._by_options(AUTO, digest)

    def _stored_job(self, model_id: str, digest: str, language: str | None) -> Job | None:
        """A document in one language had one model alone, whatever passages its text holds."""
        if language == AUTO:
            return self._routing_job(model_id, digest) or self._job_for(model_id, digest)
        job = self._job_for(model_id, digest)
        same = job and language and job.model == model_id
        return job.model_copy(update={"language": language}) if job and same else job

    def _parse_stored_text(self, bundles: list[Bundle]) -> Iterator[str]:
        """Those bundles of which every document can be parsed again. Words need a sound `arcs`."""
        ledger, held, jobs = self._ledger, [], list[Job]()
        for bundle in bundles:
            [keys] = column_of(ledger.storage, bundle, "documents", "doc_key")
            entries = [ledger.register[n] for n in np.unique(keys // KEYS_PER_SOURCE).tolist()]
            own = [self._job_for(m, o.options_id) for m in bundle.models for o in entries]
            if all(own) and all(entry.format != "conllu" for entry in entries):
                held.append((bundle, np.sort(keys)))
                jobs += filter(None, own)
        if held:
            stored_job = cache(self._stored_job)
            summary = parse_again(
                ledger,
                jobs[0],
                held,
                lambda model, entry, language: stored_job(model, entry.options_id, language),
                _rejects_only,
            )
            yield f"parsed {summary.totals.count('documents'):,} documents again, from their text"

    def _take_out(self, doubtful: list[Bundle]) -> Iterator[str]:
        ledger, old, new = self._ledger, [], []
        for bundle in doubtful:
            if not (tables := self._damaged_tables(bundle)):
                continue
            if tables != {"rejects"} and not self._drop and (gone := self._gone_source(bundle)):
                yield (
                    f"left {bundle.file(min(tables))} as it is, since its source {gone} is gone: "
                    "restore either, name a model with --model, or give up its rows with --drop"
                )
                continue
            old.append(bundle)
            new += [bundle.without_rejects()] * (tables == {"rejects"})
        if old:
            kept = [bundle for bundle in ledger.manifest.bundles if bundle not in old]
            self._count_as_lost([*kept, *new], old)
            lost = (b for b in old if b.without_rejects() not in new and self._has_sound_keys(b))
            logged = keys_in(ledger.storage, REMOVED, lost, staged=False)
            ledger.commit(new, old, logged=logged, last=True)

    def _sources_of(self, bundle: Bundle) -> Iterator[SourceEntry]:
        """Without its `documents`, all that it may hold."""
        ledger, (first, last) = self._ledger, (key // KEYS_PER_SOURCE for key in bundle.keys)
        numbers = list(range(max(first, 1), last + 1))
        if self._has_sound_keys(bundle):
            numbers = np.unique(stored_keys(ledger.storage, [bundle]) // KEYS_PER_SOURCE).tolist()
        return (o for o in map(ledger.register.__getitem__, numbers) if o.state in HAS_ROWS)

    def _has_sound_keys(self, bundle: Bundle) -> bool:
        storage = self._ledger.storage
        return "documents" not in bundle.parts or not part_fault(storage, bundle, "documents")

    def _gone_source(self, bundle: Bundle) -> str | None:
        return next((shown(o.path) for o in self._sources_of(bundle) if not _is_there(o)), None)

    def _count_as_lost(self, left: list[Bundle], leaving: list[Bundle]) -> None:
        """Until their sources are read again. A bundle that is left damaged counts as it did."""
        ledger, register, faults = self._ledger, self._ledger.register, []
        readable = list(filter(self._has_sound_keys, left))
        unknown = {o.number for b in left if b not in readable for o in self._sources_of(b)}
        found = rows_by_source(stored_keys(ledger.storage, readable), left, len(register))
        for bundle in leaving:
            numbers = {o.number for o in self._sources_of(bundle)} | {n for n, _ in bundle.rejected}
            for entry in map(register.__getitem__, numbers):
                counts = {table: int(rows[entry.number - 1]) for table, rows in found.items()}
                counts |= {"documents": entry.documents} if entry.number in unknown else {}
                others = entry.filtered + entry.duplicates + entry.deleted
                if (lost := entry.records - others - sum(counts.values())) > entry.lost:
                    register.put(entry.counting(counts)._replace(lost=lost, stale=True))
                    if bundle.models:
                        self._models[entry.number] = Counter(bundle.models).most_common(1)[0][0]
                    detail = f"lost {lost:,} records with a damaged part: parse it again"
                    faults.append(InputFault(source=shown(entry.path), kind="lost", detail=detail))
        update_faults(ledger.storage, faults, lambda _: False)

    def _parse_sources(self) -> Iterator[str]:
        """Those that lost rows, where their options and a model are known."""
        ledger, chosen = self._ledger, self._ledger.manifest.chosen
        digests = {options_digest({}): {}, **ledger.manifest.options_by_id}
        groups: dict[tuple[str, str, Any, bool], list[str]] = {}
        for entry in ledger.register.where(np.asarray(ledger.register.rows["lost"]) > 0):
            if entry.options_id in digests and _is_there(entry):
                usual = IMPORTED if entry.imported else "".join(chosen[-1:])
                model = self._models.get(entry.number, usual)
                way = model, entry.options_id, entry.format, bool(entry.duplicates)
                groups.setdefault(way, []).append(entry.path)
        for (model, digest, format_name, dedup), paths in groups.items():
            job = self._importing_job() if model == IMPORTED else None
            if job := job or self._routing_job(model, digest) or self._job_for(model, digest):
                own = {"on_model_change": "keep", "dedup": dedup, "max_rejects": 1}
                stored = {"html": AT_FIRST["html"]} | digests[digest]
                values = stored | job.options.model_dump(exclude_unset=True) | own
                job = job.model_copy(update={"options": ParseOptions(**values)})
                listing = list_sources(paths, format_name, job.out, allow_empty=True)
                summary = run_claimed(ledger, Request(job.begun(job.run_id, time.time()), listing))
                ledger.commit(chosen=chosen)
                yield f"read {summary.run.files:,} sources again"


def _is_there(entry: SourceEntry) -> bool:
    return not entry.retired and exists(entry.path)


def _rejects_only(bundle: Bundle, parsed: np.ndarray) -> Bundle:
    if len(parsed) < bundle.rows("documents"):
        raise ArcmillError("the parser crashes on a document of a damaged part: pass --model")
    parts = {table: part for table, part in bundle.parts.items() if table not in keyed_tables()}
    return Bundle(parts=parts, **{name: getattr(bundle, name) for name, _ in OF_REJECTS})


def recover_register(storage: Storage, claim: int) -> bool:
    """Says whether it was lost. The next parse then reads each source again, and keeps its keys."""
    edition, manifest = read_manifest(storage)
    lists = dict(manifest.lists)
    try:
        sound_copy(storage, lists.pop("sources"))
    except KeyError:
        return False
    except ArcmillError:
        ledger = Ledger(storage, claim, edition, manifest.model_copy(update={"lists": lists}))
        for bundle in manifest.bundles:
            for rows in rows_of(storage, bundle, "documents", ["doc_key", "source"]):
                for key, path in zip(*rows.to_pydict().values(), strict=True):
                    _count(ledger.register, "documents", path, *divmod(key, KEYS_PER_SOURCE))
            batches = rows_of(storage, bundle, "rejects", ["source"])
            paths = (path for rows in batches for path in rows["source"].to_pylist())
            for number, path in zip(reject_sources(bundle).tolist(), paths, strict=True):
                _count(ledger.register, "rejects", path, number)
        ledger.write([], [], {}, {})
        return True
    return False


def _count(register: Register, fate: str, path: str, number: int, serial: int = 0) -> None:
    while len(register) < number:
        register.add(Source("", "text", 0, ""))
    entry = register[number]
    if not entry.path:
        kind = format_of(path) or "text"
        entry = SourceEntry(number, path, kind, 0, "", "whole", stale=True, in_place=False)
    counts = {name: getattr(entry, name) + 1 for name in (fate, "records")}
    register.put(entry.counting(counts)._replace(top=max(entry.top, serial)))
