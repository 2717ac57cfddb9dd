"""The history's schema, as numbered migrations. A released one never changes; append another.

The table `sources` holds sessions, and each column `source` is a session's id.
"""

import sqlite3

from edge_ser.home.history import score_moments, totals
from edge_ser.home.history.people import derive_person_id, get_name_key
from edge_ser.home.system.local_time import ALL_TIME

APPLICATION_ID = int.from_bytes(b"eSER")
LEGACY_RECORDING_PREFIX = "0.4:"

# The installer's fallback adds this table to a history of format 1, for the fields that it lacks.
FALLBACK_TABLE = """
CREATE TABLE IF NOT EXISTS fallback_fields (
    start_ms INTEGER, source INTEGER, attribute_names, attributes, arousal, valence, speaker,
    level_dbfs, sound, media_playing, mark, mark_id, PRIMARY KEY (start_ms, source)
) WITHOUT ROWID;
"""

_FORMAT_1 = """
CREATE TABLE sources (
    origin_ms INTEGER NOT NULL, room TEXT NOT NULL, model TEXT NOT NULL, calibration TEXT,
    labels TEXT NOT NULL, boot_id TEXT, uptime_ms INTEGER NOT NULL, id INTEGER PRIMARY KEY
);
CREATE TABLE events (
    start_ms INTEGER, source INTEGER, duration_ms INTEGER NOT NULL, label TEXT NOT NULL,
    confidence REAL NOT NULL,
    scores BLOB NOT NULL, -- A little-endian double for each of the source's labels.
    PRIMARY KEY (start_ms, source)
) WITHOUT ROWID;
CREATE TABLE spans ( -- When it was listening.
    end_ms INTEGER, source INTEGER, start_ms INTEGER NOT NULL, PRIMARY KEY (end_ms, source)
) WITHOUT ROWID;
CREATE TABLE totals (
    quarter_ms INTEGER, label TEXT, events INTEGER NOT NULL, speech_ms INTEGER NOT NULL,
    PRIMARY KEY (label, quarter_ms)
) WITHOUT ROWID;
CREATE VIEW labels AS
WITH RECURSIVE hops (label) AS (
    SELECT min(label) FROM totals UNION ALL
    SELECT (SELECT min(label) FROM totals WHERE label > hops.label) FROM hops WHERE label NOT NULL
) SELECT label FROM hops;
"""

_FORMAT_2 = """
ALTER TABLE sources ADD attributes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sources ADD recording TEXT;
ALTER TABLE events ADD attributes BLOB; -- Like the scores, for the source's attributes.
ALTER TABLE events ADD arousal INTEGER; -- From -1000 to 1000, whatever the model's scale.
ALTER TABLE events ADD valence INTEGER;
ALTER TABLE events ADD speaker TEXT;
ALTER TABLE events ADD level_dbfs REAL;
ALTER TABLE events ADD sound TEXT;
ALTER TABLE events ADD media_playing INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD mark TEXT;
ALTER TABLE events ADD mark_id INTEGER; -- The same for events that were marked together.
CREATE INDEX marked_events ON events (start_ms) WHERE mark NOT NULL;

-- Format 1 gained these two tables when it first stored an attribute.
CREATE TABLE IF NOT EXISTS attribute_names (source, names);
CREATE TABLE IF NOT EXISTS attributes (start_ms, source, levels);
DROP TRIGGER IF EXISTS erase_attributes;
DROP TRIGGER IF EXISTS move_attributes;
UPDATE sources SET attributes = names FROM attribute_names WHERE id = source;
UPDATE events SET attributes = levels FROM attributes AS old
WHERE (events.start_ms, events.source) = (old.start_ms, old.source);
DROP TABLE attribute_names;
DROP TABLE attributes;

DROP VIEW labels;
DROP TABLE totals;
CREATE TABLE series ( -- Each kind of event that is summed apart. '' stands for none.
    id INTEGER PRIMARY KEY, room TEXT NOT NULL, speaker TEXT NOT NULL, label TEXT NOT NULL,
    sound TEXT NOT NULL, set_aside TEXT NOT NULL, UNIQUE (room, speaker, label, sound, set_aside)
);
CREATE TABLE totals ( -- The events, summed by quarter of an hour.
    series INTEGER, quarter_ms INTEGER, events INTEGER NOT NULL, speech_ms INTEGER NOT NULL,
    rated_ms INTEGER NOT NULL, -- The speech that has arousal and valence...
    arousal_sum INTEGER NOT NULL, valence_sum INTEGER NOT NULL, -- ...and those, times its length.
    PRIMARY KEY (series, quarter_ms) -- In this order, a sum by series needs no sorting.
) WITHOUT ROWID;
INSERT INTO series (room, speaker, label, sound, set_aside)
SELECT DISTINCT room, '', label, '', '' FROM events JOIN sources ON sources.id = source;
INSERT INTO totals
SELECT series.id, start_ms - start_ms % 900000, count(*),
    sum(duration_ms * (events.label != 'no_speech')), 0, 0, 0
FROM events CROSS JOIN sources ON sources.id = source
CROSS JOIN series ON (series.room, series.speaker, series.label) = (sources.room, '', events.label)
GROUP BY 1, 2;
"""

_FORMAT_3 = f"""
{FALLBACK_TABLE}
DROP TRIGGER IF EXISTS erase_fallback_fields;
DROP TRIGGER IF EXISTS move_fallback_fields;
UPDATE sources SET attributes = attribute_names FROM fallback_fields WHERE id = source;
UPDATE events SET
    (attributes, arousal, valence, speaker, level_dbfs, sound, media_playing, mark, mark_id) =
    (f.attributes, f.arousal, f.valence, f.speaker, f.level_dbfs, f.sound, f.media_playing, f.mark,
    f.mark_id)
FROM fallback_fields AS f WHERE (events.start_ms, events.source) = (f.start_ms, f.source);
DROP TABLE fallback_fields;

UPDATE sources SET recording = '{LEGACY_RECORDING_PREFIX}' || recording;

CREATE TABLE people (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL, legacy_name TEXT,
    merged_into INTEGER
);
CREATE TEMP TABLE spellings AS
SELECT speaker, derive_person_id(speaker) AS id, max(start_ms) AS last_ms FROM events
WHERE speaker NOT NULL GROUP BY speaker;
-- Of the spellings of one name, the latest is the voice print's.
INSERT OR IGNORE INTO people (id, name, name_key, legacy_name)
SELECT id, speaker, get_name_key(speaker), speaker FROM spellings WHERE id != 1
ORDER BY last_ms DESC;

-- The table is copied, since an UPDATE could leave names in the unused parts of its pages.
ALTER TABLE events RENAME TO old_events;
CREATE TABLE events (
    start_ms INTEGER, source INTEGER, duration_ms INTEGER NOT NULL, label TEXT NOT NULL,
    confidence REAL NOT NULL,
    scores BLOB NOT NULL, -- A little-endian float64 for each of the session's labels.
    attributes BLOB, -- The same for each of its attributes.
    arousal INTEGER, valence INTEGER, -- From -1000 to 1000, whatever the model's scale.
    level_dbfs REAL, sound TEXT, media_playing INTEGER NOT NULL,
    mark TEXT, mark_id INTEGER, -- The id is the same for events that were marked together.
    marked_ms INTEGER, -- When it was last marked or unmarked; 1 if that is unknown.
    person INTEGER NOT NULL, -- An id of `people`; 0 for nobody, 1 for other, 2 for unknown.
    moved_ms INTEGER, -- When a user last changed `person`.
    mark_label TEXT, -- The label of the episode that was marked.
    offsets BLOB, -- The calibration's: a little-endian float32 for each label.
    PRIMARY KEY (start_ms, source)
) WITHOUT ROWID;
INSERT INTO events
SELECT start_ms, source, duration_ms, label, confidence, scores, attributes, arousal, valence,
    level_dbfs, sound, media_playing, mark, mark_id, iif(mark NOT NULL, 1, NULL),
    ifnull(spellings.id, 0), NULL, NULL, NULL
FROM old_events LEFT JOIN spellings USING (speaker);
DROP TABLE old_events;
DROP TABLE spellings;
CREATE INDEX marked_events ON events (start_ms) WHERE mark NOT NULL;

DELETE FROM totals;
DROP TABLE series;
CREATE TABLE series ( -- Each group of events that is summed apart. '' stands for none.
    id INTEGER PRIMARY KEY, room TEXT NOT NULL, person INTEGER NOT NULL, label TEXT NOT NULL,
    sound TEXT NOT NULL, exclusion_reason TEXT NOT NULL,
    UNIQUE (room, person, label, sound, exclusion_reason)
);
CREATE TABLE score_moments ( -- By hour, of the speech that summaries include.
    hour_ms INTEGER, source INTEGER, person INTEGER, moments BLOB NOT NULL,
    UNIQUE (hour_ms, source, person)
);
CREATE TABLE reference_moments ( -- Of the speech of one enrolment or calibration.
    id INTEGER PRIMARY KEY, person INTEGER NOT NULL, model TEXT NOT NULL, calibration TEXT,
    labels TEXT NOT NULL, moments BLOB NOT NULL
);
"""

MIGRATIONS = _FORMAT_1, _FORMAT_2, _FORMAT_3
FORMAT_VERSION = len(MIGRATIONS)


def get_format_version(connection: sqlite3.Connection) -> int:
    """Return the number of migrations that a file has had; 0 for an empty one."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(
    connection: sqlite3.Connection, to_version: int = FORMAT_VERSION, recount: bool = True
) -> None:
    """Apply the missing migrations up to `to_version`, in one transaction.

    No other connection may have the file open.

    Args:
        recount: Whether to fill the aggregate tables of the current format. Otherwise the caller
            must.
    """
    if not (script := "".join(MIGRATIONS[get_format_version(connection) : to_version])):
        return
    connection.create_function("derive_person_id", 1, lambda name: derive_person_id(str(name)))
    connection.create_function("get_name_key", 1, lambda name: get_name_key(str(name)))
    with connection:
        connection.executescript(
            f"BEGIN IMMEDIATE; {script}"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {to_version};"
        )
        if recount and to_version == FORMAT_VERSION:
            totals.recount(connection, ALL_TIME)
            score_moments.recount(connection, ALL_TIME)
