"""A real Dask cluster of worker processes on loopback."""

import json
import os
import signal

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import make_swiss_roll

import lemdim
from lemdim.cli import main

X, ANGLE = make_swiss_roll(500, random_state=0)
OPTIONS = {"y": ANGLE > 10, "n_neighbors": range(8, 16), "reg": 1e-3, "n_repeats": 2}


@pytest.fixture(scope="module")
def client():
    sizes = {"n_workers": 2, "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **sizes) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def local():
    return lemdim.select_dimension(X, **OPTIONS)


def select_on_cluster(client, **options):
    with client.as_current(), joblib.parallel_config(backend="dask", client=client):
        return lemdim.select_dimension(X, **OPTIONS, **options)


def count_executed_tasks(client):
    return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_cluster_result_equals_local_result(client, local):
    result = select_on_cluster(client)
    assert min(count_executed_tasks(client)) > 0
    pd.testing.assert_frame_equal(result.table, local.table)
    pd.testing.assert_frame_equal(result.accuracy.table, local.accuracy.table)
    np.testing.assert_allclose(result.embedding, local.embedding)
    assert result.votes == local.votes


def test_command_uses_scheduler(client, local, tmp_path, capsys):
    np.save(tmp_path / "roll.npy", X)
    before = sum(count_executed_tasks(client))
    options = ["-k", "8-15", "--reg", "1e-3", "--json", "--scheduler", client.scheduler.address]
    assert main(["select", str(tmp_path / "roll.npy"), *options]) == 0
    assert sum(count_executed_tasks(client)) >= before + 8
    table = pd.DataFrame(json.loads(capsys.readouterr().out)["table"])
    # The command has no labels, and so lacks their column.
    expected = local.table.merge(table[["n_neighbors", "reg", "n_components"]])
    pd.testing.assert_frame_equal(table, expected.drop(columns="validation_error"))


def test_cluster_survives_loss_of_one_worker(client, local):
    worker = next(iter(client.cluster.workers.values()))
    process = worker.process.process

    def stop_worker(stage, done, _):
        if (stage, done) == ("Searching the grid", 1):
            os.kill(process.pid, signal.SIGKILL)

    pd.testing.assert_frame_equal(
        select_on_cluster(client, progress=stop_worker).table, local.table
    )
    assert not process.is_alive()


def test_cluster_reports_loss_of_only_worker(local):
    sizes = {"n_workers": 1, "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **sizes) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pd.testing.assert_frame_equal(select_on_cluster(client).table, local.table)
        assert count_executed_tasks(client)[0] >= 8
        [worker] = cluster.workers.values()

        def stop_worker(stage, done, _):
            if (stage, done) == ("Searching the grid", 1):
                os.kill(worker.process.process.pid, signal.SIGKILL)

        with pytest.raises(lemdim.InputError, match="lost every worker"):
            select_on_cluster(client, progress=stop_worker)
