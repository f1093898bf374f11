import json
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from napari_plast import PlastError, Project
from napari_plast.project.pipeline.workers import Workers


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_newer_format_is_refused_untouched(project, tmp_path, plast):
    path = project.path / "project.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"plast_format": 99}))
    before = snapshot(project.path)
    for command in (
        ("run", tmp_path / "screen/images", project.path),
        ("search", project.path, "SIM001"),
    ):
        assert "upgrade napari-plast" in plast(*command, status=1).err
    assert snapshot(project.path) == before


def test_a_second_run_is_refused_while_reading_and_correcting_go_on(project, tmp_path):
    field = project.fields()["field"][0]
    with project.store.folder.lock():
        with pytest.raises(PlastError, match="Another run"):
            Project.run(tmp_path / "screen/images", project.path)
        project.correct(field, project.view_field(field).outlines)
        assert len(project.search("SIM001")) == 11
    assert project.fields()["corrected"][0]


def test_moved_images_keep_their_results(project, tmp_path, finished, monkeypatch):
    Project.run(tmp_path / "screen/images", project.path)
    moved = shutil.move(tmp_path / "screen/images", tmp_path / "elsewhere")
    path = project.path / "project.json"
    path.write_text(path.read_text().replace(finished.as_posix(), tmp_path.as_posix()))
    assert len(Project(project.path).search("SIM001")) == 11
    with pytest.raises(PlastError, match="no longer at"):
        project.view_field(project.fields()["field"][0])
    assert Project.run(moved, project.path).measured == 0
    (tmp_path / "deeper").mkdir()
    alone = Project(shutil.move(project.path, tmp_path / "deeper"))
    assert alone.view_field(alone.fields()["field"][0]).cells is not None


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_database_that_cannot_be_written_loses_nothing(project, tmp_path, monkeypatch, fault):
    connect, before = sqlite3.connect, project.profiles()

    def restrict(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute(
            "PRAGMA max_page_count = 1" if fault == "full" else "PRAGMA query_only = 1"
        )
        return connection

    field = project.fields()["field"][0]
    project.save_outlines(view := project.view_field(field), view.outlines)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", restrict)
        with pytest.raises(PlastError, match="what was finished is kept"):
            Project.run(tmp_path / "screen/images", project.path, {"features": {"set": "both"}})
        assert Project(project.path).profiles().equals(before)
    recovered = Project.run(tmp_path / "screen/images", project.path, {"features": {"set": "both"}})
    assert recovered.profiles().shape[1] > before.shape[1]
    assert recovered.fields()["corrected"][0]


def test_a_killed_run_resumes_to_the_same_profiles(project, tmp_path):
    images = tmp_path / "screen/images"
    command = [sys.executable, "-m", "napari_plast", "run", images, tmp_path / "killed", "--events"]
    for events in (1, 3):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            assert all(run.stdout.readline() for _ in range(events))
            run.kill()
    resumed = Project.run(images, tmp_path / "killed")
    assert resumed.measured < 12
    assert resumed.profiles().equals(project.profiles())


def test_a_scheduler_gives_the_same_profiles(project, tmp_path):
    from distributed import LocalCluster

    quiet = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, processes=False, protocol="tcp://", **quiet) as cluster:
        remote = Project.run(
            tmp_path / "screen/images", tmp_path / "remote", scheduler=cluster.scheduler_address
        )
    assert remote.profiles().equals(project.profiles())


def test_local_workers_listen_on_loopback_and_survive_a_deadly_item():
    import psutil

    def work(items):
        return [os._exit(1) if item == 3 else item for item in items]

    with Workers(2, processes=True) as workers:
        results = [
            item
            for batch in workers.map(work, range(6), 6, lambda item: -item, batch=1)
            for item in batch
        ]
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = {
            c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
        }
    assert -3 in results
    assert sorted(map(abs, results)) == list(range(6))
    assert listening == {"127.0.0.1"}
