"""Inspecting and damaging a history's files, and the files of earlier releases."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

RELEASE_0_1, RELEASE_0_3, RELEASE_0_4 = (Path(__file__).with_name(f"release_0_{n}") for n in "134")


def install_release(release, data_directory):
    data_directory.create()
    shutil.copy(release / data_directory.history.name, data_directory.history)


def run_query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def find_files_with(text, *directories):
    files = (file for directory in directories for file in directory.iterdir() if file.is_file())
    return [file.name for file in files if text.encode() in file.read_bytes()]


def damage_bytes(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4)


def damage_table(path, table):
    ((page,),) = run_query(path, f"SELECT rootpage FROM sqlite_schema WHERE name = '{table}'")
    damage_bytes(path, (page - 1) * 1024)
