import gc
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from textwrap import dedent
from threading import get_ident
from traceback import format_exception

import numpy as np
import pandas as pd
import psutil
import pytest
import tifffile

from napari_plast import PlastError, Project
from napari_plast.parallel.worker_process import WorkerProcess
from napari_plast.parallel.workers import Workers
from napari_plast.project.pipeline.job import Job
from napari_plast.project.pipeline.tasks import process_fields
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field
from napari_plast.simulation.movie import MovieDesign, simulate_movie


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


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    quiet = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, processes=False, protocol="tcp://", **quiet) as cluster:
        yield cluster.scheduler_address


def test_a_scheduler_gives_the_same_profiles(project, tmp_path, cluster):
    remote = Project.run(tmp_path / "screen/images", tmp_path / "remote", scheduler=cluster)
    assert remote.profiles().equals(project.profiles())


def test_a_scheduler_gives_the_same_results_for_stacks_and_movies(tmp_path, cluster):
    frames = list(simulate_movie(MovieDesign(shape=(96, 96), frames=4, cells=3, diameter=24), 0))
    design = FieldDesign(shape=(96, 96), cells=3, diameter=24, planes=5)
    stack = simulate_field("peroxisome", 0, design).images
    rows = [{"protein": "FILM"}, {"protein": "STACK"}]
    for role in ("signal", "cell"):
        planes = np.array([one.images.planes[role] for one in frames])
        deep = (
            [read() for read in stack.volumes[role].values()] if role == "signal" else [stack.cell]
        )
        for row, pixels, axes in zip(rows, (planes, np.array(deep)), ("TYX", "ZYX"), strict=True):
            row[role] = path = tmp_path / f"{row['protein']}_{role}.tif"
            tifffile.imwrite(path, pixels.astype(np.uint16), imagej=True, metadata={"axes": axes})
    pd.DataFrame(rows).to_csv(manifest := tmp_path / "manifest.csv", index=False)
    settings = {"segmentation": {"diameter": 24}}
    here = Project.run(manifest, tmp_path / "here", settings, workers=1)
    remote = Project.run(manifest, tmp_path / "remote", settings, scheduler=cluster)
    assert here.spots.table()["z"].nunique() > 1
    for read in (Project.cells, lambda one: one.spots.table(), lambda one: one.movies.tracks()):
        assert len(read(here)) > 5
        pd.testing.assert_frame_equal(read(remote), read(here), check_exact=True)


def test_local_workers_survive_a_deadly_item_and_listen_to_nobody(tmp_path, monkeypatch):
    code = "import os\ndef work(items): return [os._exit(1) if n == 3 else n for n in items]"
    (tmp_path / "deadly.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with Workers(2, processes=True) as workers:
        batches = workers.map(
            import_module("deadly").work, range(14), 14, lambda item: -item, batch=2
        )
        results = [item for batch in batches for item in batch]
        family = psutil.Process().children(recursive=True)
        assert not [connection for one in family for connection in one.net_connections()]
    assert sorted(results) == [-3, 0, 1, 2, *range(4, 14)]


def test_workers_that_died_with_nothing_to_do_are_replaced_and_nothing_is_blamed():
    with Workers(2, processes=True) as workers:
        pids = set()
        workers.start(int)
        while len(pids) < 2:
            pids.add(workers.call(os.getpid, "lost"))
        for process in map(psutil.Process, pids):
            process.kill()
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    time.sleep(0.01)
        assert workers.call(os.getpid, "lost") not in pids


def run_script(folder, code):
    """In a process of its own, so that a hang fails one test."""
    imports = "import os, signal, time\nfrom napari_plast.parallel.workers import Workers\n"
    (folder / "script.py").write_text(imports + dedent(code))
    command = [sys.executable, "script.py"]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=60, start_new_session=True
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Its pipes carry whole messages.")
def test_a_worker_that_dies_halfway_through_its_answer_loses_only_that_item(tmp_path):
    code = """
        from multiprocessing.connection import Connection

        def send_half(connection, message):
            os.write(connection.fileno(), message[: len(message) // 2])
            os._exit(1)

        def work(items):
            if 3 in items:
                Connection._send = send_half
            return items

        if __name__ == "__main__":
            with Workers(2, processes=True) as workers:
                print(sorted(sum(workers.map(work, range(6), 6, lambda n: -n, batch=1), [])))
    """
    assert run_script(tmp_path, code).stdout == "[-3, 0, 1, 2, 4, 5]\n"


@pytest.mark.skipif(sys.platform == "win32", reason="It has no process groups to signal.")
def test_a_task_for_a_closed_worker_fails_and_leaves_nothing_that_cannot_be_collected():
    worker = WorkerProcess()
    assert worker.call(int) == 0
    worker.close()
    with pytest.raises(BrokenExecutor) as caught:
        worker.call(int)
    caught.value.cycle = caught.value
    del caught
    gc.collect()


def test_ctrl_c_stops_the_batches_that_workers_hold(tmp_path):
    code = """
        def work(items):
            if 1 in items:
                os.killpg(0, signal.SIGINT)
            time.sleep(600)

        if __name__ == "__main__":
            signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                with Workers(2, processes=True) as workers:
                    list(workers.map(work, range(6), 6, None, batch=1))
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run_script(tmp_path, code).stdout == "stopped\n"


def test_a_script_whose_workers_would_run_it_again_is_told_the_cure(tmp_path):
    code = """
        with Workers(2, processes=True) as workers:
            list(workers.map(list, range(6), 6, None, batch=1))
    """
    assert "PlastError: The workers could not start" in run_script(tmp_path, code).stderr


def test_a_workers_error_arrives_with_where_it_happened():
    with pytest.raises(TypeError) as caught, Workers(2, processes=True) as workers:
        list(workers.map(json.loads, range(6), 6, None, batch=1))
    assert "in loads" in "".join(format_exception(caught.value))


def test_a_local_error_is_not_called_a_lost_connection(tmp_path):
    with pytest.raises(FileNotFoundError), Workers(2) as workers:
        list(workers.map(lambda _: (tmp_path / "gone").stat(), range(6), 6, None, batch=1))


def test_few_slow_items_are_shared_out_too(monkeypatch):
    monkeypatch.setattr("napari_plast.parallel.workers._SECONDS_FOR_A_WORKER", 1e-9)
    with Workers(2) as workers:
        batches = workers.map(lambda items: [(n, get_ident()) for n in items], range(6), 6, None)
        threads = dict(pair for batch in batches for pair in batch)
    assert {n for n in range(6) if threads[n] == get_ident()} == {0, 1}


def test_workers_end_with_a_killed_run():
    script = (
        "from napari_plast.parallel.workers import Workers\n"
        "workers = Workers(2, processes=True)\n"
        "print(next(workers.map(list, range(99), 99, None)), flush=True); input()"
    )
    with psutil.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.readline()
        family = run.children()
        run.kill()
    left = psutil.wait_procs(family, timeout=20)[1]
    assert len(family) >= 2
    assert not [one for one in left if one.status() != psutil.STATUS_ZOMBIE]


class Bulky:
    """Work that counts how often it is packed to be sent."""

    packed = 0

    def __call__(self, items):
        return items

    def __reduce__(self):
        Bulky.packed += 1
        return Bulky, ()


def test_a_cluster_is_not_sent_the_data_with_each_task(cluster):
    with Workers(scheduler=cluster) as workers:
        batches = list(workers.map(Bulky(), range(60), 60, None, batch=1))
    assert sorted(batches) == [[item] for item in range(60)]
    assert Bulky.packed < 15


def test_batches_grow_only_while_items_are_quick(monkeypatch):
    def list_sizes():
        return [len(batch) for batch in Workers(1).map(list, range(300), 300, None)]

    assert list_sizes()[:9] == [1, 1, 2, 4, 8, 16, 32, 64, 64]
    monkeypatch.setattr("napari_plast.parallel.workers._SECONDS_FOR_A_BATCH", 1e-9)
    assert list_sizes() == [1] * 300


def test_fields_that_are_measured_together_do_not_affect_each_other(tiny):
    recipe = tiny.store.require_recipe()
    jobs = [Job(tiny.store.read_field(f"YP{n}"), recipe.features.keys) for n in range(1, 6)]
    alone = [process_fields(recipe, [job])[0] for job in jobs]
    jobs[1].field.signal.path.unlink()
    jobs[2] = replace(jobs[2], automatic=b"not outlines")
    together = process_fields(recipe, jobs)
    assert [bool(result.error) for result in together] == [False, True, True, False, False]
    for at in (0, 3, 4):
        np.testing.assert_equal(together[at].cells, alone[at].cells)
        ours, theirs = (results[at].join(recipe.features) for results in (together, alone))
        assert ours.tobytes() == theirs.tobytes()


def test_a_calibration_by_workers_that_cannot_read_the_images_is_not_reused(tiny, monkeypatch):
    def refuse(*_):
        raise PlastError("The images are not mounted here.")

    with monkeypatch.context() as patch:
        patch.setattr("napari_plast.project.pipeline.tasks.read_field", refuse)
        Project.run("images", "again")
    calibration = Project.run("images", "again").store.require_recipe().folders[0]
    assert calibration == Project.run("images", "fresh").store.require_recipe().folders[0]
