"""Format 1, which kept an entry for each shard: reading its state, and bringing it up to date.

The upgrade stages new `documents` parts and writes a manifest, none of which format 1 looks at.
Then it changes the description, and from that moment the corpus is in today's format.
"""

import json
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.hashes import loose_hashes_by_key
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import (
    COPIES,
    PLACEHOLDER,
    STAGED,
    Bundle,
    DamagedCorpus,
    Edition,
    Manifest,
    StoredPart,
    write_description,
)
from arcmill.corpus.format.parts import check_parts, drafting, part_fault, rows_of, runs_of
from arcmill.corpus.format.runs import RunRecord, Totals, row_counts
from arcmill.corpus.format.shards import WORK
from arcmill.corpus.format.sources import REGISTER, Register, SourceEntry
from arcmill.corpus.format.tables import (
    DOCUMENTS,
    columns_of,
    in_schema,
    provenance_columns,
    table_schemas,
    tables,
)
from arcmill.inputs.fields import well_formed
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source
from arcmill.storage.folders import Storage, url_of

_ENTRIES, _SOURCES, _RUN = "_arcmill/shards", "_arcmill/sources.json", "_arcmill/run.json"


class OldShard(NamedTuple):
    bundle: Bundle
    # For each of its sources, by the number in its keys, the number that it has now.
    numbers: dict[int, int]
    # A killed run may have left rows of other sources in it, and parts with other checksums.
    shedding: bool


class OldState(NamedTuple):
    shards: list[OldShard]
    # The rows of each source are not counted yet.
    register: Register
    run: RunRecord | None
    faults: list[str]


def list_old_parts(
    storage: Storage, kept: dict[str, str]
) -> tuple[list[dict[str, str]], tuple[str, ...]]:
    """Each shard's files by table, and the columns of `documents`, whose part appeared last."""
    listed = {table: storage.sizes(table) for table in reversed(tables())}
    bundles = [
        {t: url_of(storage.fs, storage.path(f"{t}/{name}")) for t in listed if name in listed[t]}
        for name in listed["documents"]
        if name.endswith(".parquet") and name != f"{PLACEHOLDER}.parquet"
    ]
    for bundle in bundles:
        if lacking := {"arcs", "sentences", "rejects"} - bundle.keys():
            name = bundle["documents"].rpartition("/")[2]
            raise DamagedCorpus(storage.url, f"{min(lacking)}/{name} is missing")
    return bundles, (*DOCUMENTS.schema.names, *kept)


def read_old_state(storage: Storage) -> OldState:
    entries, faults = {}, list[str]()
    for name in storage.sizes(_ENTRIES):
        if entry := _read(storage, f"{_ENTRIES}/{name}", faults):
            entries[entry["name"]] = entry
    paths = _read(storage, _SOURCES, faults) or []
    held = defaultdict(list)
    for entry in entries.values():
        for piece in entry["pieces"]:
            held[Source(*piece[0]).number, piece[0][0]].append((entry, piece))
    register, numbers = Register(pa.Table.from_batches([], REGISTER)), {}
    for number in range(max([len(paths), *(number for number, _ in held)])):
        register.add(Source(paths[number] if number < len(paths) else "", "text", 0, ""))
    for (number, path), pieces in held.items():
        # With no list of sources, the released version gave their numbers out again.
        reused = register[number].state != "new"
        if reused or paths[number - 1 : number] != [path]:
            faults.append(f"{_SOURCES} is missing, or lacks sources whose keys are in use")
        numbers[number, path] = (
            register.add(Source(path, "text", 0, "")).number if reused else number
        )
        register.put(_entry(numbers[number, path], pieces))
    shards = {name: _shard(entry, numbers) for name, entry in entries.items()}
    run = _read(storage, _RUN, faults)
    if run and run["finished"] and not run["failures"]:
        lost = sorted(run["shards"].keys() - entries.keys())
        faults += [f"the shard {name} is missing from the manifest" for name in lost]
    record = _run(run, entries, shards) if run else None
    return OldState(list(shards.values()), register, record, list(dict.fromkeys(faults)))


def upgrade(storage: Storage, claim: int, kept: dict[str, str], *, repairing: bool) -> None:
    state = read_old_state(storage)
    if state.faults and not repairing:
        raise DamagedCorpus(storage.url, state.faults[0])
    for folder in (*COPIES, STAGED, WORK):
        storage.clear(folder)
    empty = Manifest(kept=kept, columns=tuple(table_schemas(kept)["documents"].names))
    ledger, bundles = Ledger(storage, claim, Edition(), empty), []
    ledger.register = state.register
    for shard in state.shards:
        if repairing and part_fault(storage, shard.bundle, "rejects") and not shard.shedding:
            shard = shard._replace(bundle=shard.bundle.without_rejects())
        try:
            bundles.append(_upgraded(ledger, shard))
        except (DamagedCorpus, FileNotFoundError):
            if not repairing:
                raise
            bundles.append(_as_it_is(ledger, shard))
    changes = {
        "loose": any(bundle.rows("documents") for bundle in bundles),
        "run": state.run.model_dump() if state.run else None,
        "chosen": (state.run.model,) if state.run else (),
    }
    ledger.write(bundles, [], {}, changes)
    check_claim(storage, claim)
    write_description(storage)


def remove_old_state(storage: Storage) -> None:
    storage.clear(_ENTRIES)
    storage.clear("_arcmill", keep=lambda name: f"_arcmill/{name}" not in (_SOURCES, _RUN))


def _read(storage: Storage, name: str, faults: list[str]) -> Any:
    content = storage.read_bytes(name)
    try:
        return None if content is None else json.loads(content)
    except ValueError:
        faults.append(f"{name} is not JSON")
        return None


def _entry(number: int, held: list[tuple[Any, Any]]) -> SourceEntry:
    entry, (source, _, _, cut_bytes, *_) = held[0]
    places = sorted(piece[1] for _, piece in held)
    last = max((piece[1] for _, piece in held if piece[2]), default=-1)
    whole = places == list(range(last + 1))
    records, filtered, misfits = (sum(piece[5][i] for _, piece in held) for i in range(3))
    return SourceEntry(
        number,
        **dict(zip(Source._fields[:4], source, strict=False)),
        state="whole" if whole else "partial",
        options_id=entry["reading"],
        imported=entry["model"] == "imported",
        # Today's readers may count its records in another way, so it is not finished piecewise.
        in_place=False,
        stale=not whole,
        cut_bytes=cut_bytes,
        records=records,
        filtered=filtered,
        misfits=misfits,
    )


def _shard(entry: Any, numbers: dict[tuple[int, str], int]) -> OldShard:
    parts = {t: StoredPart(entry["name"], *part) for t, part in entry["parts"].items()}
    models = {entry["model"]: parts["documents"].rows}
    sources = (Source(*piece[0]) for piece in entry["pieces"])
    own = {source.number: numbers[source.number, source.path] for source in sources}
    bundle = Bundle(parts=parts, models=models, reasons=entry["reasons"])
    return OldShard(bundle, own, entry.get("shedding", False))


def _run(run: Any, entries: dict[str, Any], shards: dict[str, OldShard]) -> RunRecord:
    totals, published = Totals(), [name for name in run["shards"] if name in entries]
    for name in published:
        entry, counts = entries[name], Counter(row_counts(shards[name].bundle))
        for piece in entry["pieces"]:
            counts.update(dict(zip(("records", "filtered", "misfits"), piece[5], strict=False)))
        totals += Totals(
            shards=1, counts=counts, reasons=entry["reasons"], seconds=entry["seconds"]
        )
    names = ("run_id", "model", "max_rejects", "files", "started", "planned", "finished")
    return RunRecord(
        **{name: run[name] for name in names},
        command="parse",
        model_name="",
        planned_shards=len(run["shards"]),
        planned_weight=sum(run["shards"].values()),
        done_weight=sum(run["shards"][name] for name in published),
        totals=totals,
        first_reject="the table rejects",
    )


def _upgraded(ledger: Ledger, shard: OldShard) -> Bundle:
    storage, kept, register = ledger.storage, ledger.manifest.kept, ledger.register
    old, tables = shard.bundle, ["documents", "rejects"]
    if not shard.shedding:
        check_parts(storage, old, [*tables, "sentences"])
    if shard.shedding or any(then != now for then, now in shard.numbers.items()):
        tables = list(old.parts)
    hashes = loose_hashes_by_key(rows_of(storage, old, "sentences", ["doc_key", "text"]))
    by_path = {well_formed(register[number].path): number for number in shard.numbers.values()}
    rejected, keys = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    with drafting(kept) as drafts:
        for table in tables:
            for batch in rows_of(storage, old, table):
                if table == "rejects":
                    found = np.array([by_path.get(path, 0) for path in batch["source"].to_pylist()])
                    rejected.append(found[found > 0])
                    drafts.add(table, batch.filter(found > 0))
                    continue
                then, serial = np.divmod(batch["doc_key"].to_numpy(), KEYS_PER_SOURCE)
                distinct, place = np.unique(then, return_inverse=True)
                found = np.array([shard.numbers.get(n, 0) for n in distinct.tolist()])[place]
                columns = columns_of(batch) | {
                    "doc_key": pa.array(found * KEYS_PER_SOURCE + serial)
                }
                if table == "documents":
                    own = [hashes[key] for key in batch["doc_key"].to_pylist()]
                    columns[provenance_columns(kept)["text_hash"]] = pa.array(own)
                    keys.append(columns["doc_key"].to_numpy()[found > 0])
                drafts.add(table, in_schema(columns, drafts.schemas[table]).filter(found > 0))
        drafts.rejected = runs_of(np.concatenate(rejected))
        bundle = drafts.amend(storage, old, tables)
    _count(register, np.concatenate(keys), bundle)
    return bundle.model_copy(update={"parts": {t: p for t, p in bundle.parts.items() if p.rows}})


def _count(register: Register, keys: np.ndarray, bundle: Bundle) -> None:
    end = 0
    for number, count in runs_of(keys // KEYS_PER_SOURCE):
        entry, top = register[number], int(keys[(end := end + count) - 1] % KEYS_PER_SOURCE)
        register.put(entry._replace(documents=entry.documents + count, top=max(entry.top, top)))
    for number, count in bundle.rejected:
        register.put(register[number]._replace(rejects=register[number].rejects + count))


def _as_it_is(ledger: Ledger, shard: OldShard) -> Bundle:
    """A damaged shard, which the repair that follows takes out."""
    register, numbers = ledger.register, sorted(shard.numbers.values())
    for number in numbers:
        entry = register[number]
        register.put(entry._replace(top=max(entry.top, entry.records)))
    keys = (numbers[0] * KEYS_PER_SOURCE, (numbers[-1] + 1) * KEYS_PER_SOURCE - 1)
    parts = {table: part for table, part in shard.bundle.parts.items() if part.rows}
    return shard.bundle.model_copy(update={"keys": keys, "parts": parts})
