"""Opening a gallery to read one state of it, or to change it wholly or not at all."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from wienervox.errors import GalleryError
from wienervox.gallery.database import (
    FORMAT_VERSION,
    check_exists,
    connect,
    draft,
    explained,
    publish,
    read_format,
    remove_drafts,
    when_free,
)
from wienervox.gallery.directory import Contents, Header
from wienervox.gallery.format1 import Format1
from wienervox.gallery.format2 import Store
from wienervox.gallery.packing import Packing, allows_coarse
from wienervox.gallery.sketches import sketch_shape
from wienervox.progress import log
from wienervox.recognizer import Recognizer

Result = TypeVar("Result")


def _model_name(recognizer: Recognizer) -> str:
    file = "a model" if recognizer.path is None else repr(recognizer.path.name)
    return f"{file} ({recognizer.summary}; front ends {recognizer.front_fingerprint})"


def _new_header(recognizer: Recognizer) -> Header:
    lengths = (math.prod(shape) for encoder in recognizer.model.encoders for shape in encoder.layout)
    packing = Packing.of(lengths, allows_coarse(recognizer.model))
    return Header.of(recognizer.front_fingerprint, _model_name(recognizer), packing, sketch_shape(recognizer.model))


def _open(database: sqlite3.Connection, path: Path, recognizer: Recognizer | None) -> Format1 | Store:
    contents = Format1.open(database, path) if read_format(database, path) == 1 else Store.open(database, path)
    if recognizer is not None and contents.header.front_fingerprint != recognizer.front_fingerprint:
        raise GalleryError(
            f"{path} was made with {contents.header.model_name}, and this is {_model_name(recognizer)}. Use that "
            "model or a calibrated copy of it, or enroll the recordings again in a new gallery."
        )
    return contents


@contextmanager
def reading(path: Path, recognizer: Recognizer | None) -> Iterator[Contents]:
    """One state of the gallery at ``path``. Writers wait until the block ends.

    Raises ``GalleryError`` if it is missing or damaged, or was not made with the encoders of ``recognizer``.
    """
    check_exists(path)
    with explained(path), connect(path) as database:
        database.execute("BEGIN")
        yield _open(database, path, recognizer)


@contextmanager
def writing(path: Path, recognizer: Recognizer | None) -> Iterator[Store]:
    """As ``reading``, for changes that happen together when the block ends. An older format is upgraded with them."""
    check_exists(path)
    with explained(path), connect(path) as database:
        when_free(database, "BEGIN IMMEDIATE")
        found = _open(database, path, recognizer)
        store = found.upgraded() if isinstance(found, Format1) else found
        if recognizer is not None and not store.header.packing.runs:  # it was emptied in format 1
            store = replace(store, header=_new_header(recognizer))
        yield store
        store.flush()
        when_free(database, "COMMIT")
        if isinstance(found, Format1):
            log.info("Upgraded %s to gallery format %d.", path, FORMAT_VERSION)
            with suppress(sqlite3.OperationalError):  # without it, later enrollments reuse the old tables' room
                database.execute("VACUUM")


def write_or_create(path: Path, recognizer: Recognizer, change: Callable[[Store], Result]) -> Result:
    """Apply ``change`` to the gallery at ``path``. A new gallery appears with the change made, or not at all.

    If another process makes the gallery meanwhile, ``change`` is called again for that one.
    """
    if not path.exists():
        with explained(path), draft(path) as file:
            try:
                with connect(file) as database:
                    database.executescript("PRAGMA journal_mode = MEMORY; BEGIN")
                    result = change(store := Store.create(database, path, _new_header(recognizer)))
                    store.flush()
                    database.commit()
            except sqlite3.Error:
                if not path.exists():  # otherwise its maker has removed this draft
                    raise
            else:
                if not store.stamps:
                    return result
                if publish(file, path):
                    remove_drafts(path)
                    return result
    with writing(path, recognizer) as store:
        return change(store)
