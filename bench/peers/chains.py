"""Prints how many chains of three empty tasks Celery ends in a second: chains.py COUNT POOL CONCURRENCY.

Each task has its own quorum queue and its own worker. Publishing is confirmed, and results go to Redis.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from celery import Celery, chain
from kombu import Exchange, Queue

QUEUES = ["first", "second", "third"]
WARM_UP = 30
PATIENCE = 300

app = Celery("chains", broker=os.environ["AMQP_URL"], backend=os.environ["REDIS_URL"])
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    task_queues=[
        Queue(name, Exchange(name, type="topic"), name, queue_arguments={"x-queue-type": "quorum"}) for name in QUEUES
    ],
    task_acks_late=True,
    worker_prefetch_multiplier=16,
    worker_enable_remote_control=False,
)


@app.task(name="empty")
def empty() -> None:
    pass


def seconds_for(count: int) -> float:
    results = app.backend.client
    goal, began = results.dbsize() + count * len(QUEUES), time.monotonic()
    for _ in range(count):
        chain(empty.si().set(queue=name) for name in QUEUES).apply_async()
    while results.dbsize() < goal:
        if time.monotonic() - began > PATIENCE:
            raise TimeoutError("Celery's workers did not end the chains")
        time.sleep(0.01)
    return time.monotonic() - began


def main(count: int, pool: str, concurrency: str) -> None:
    command = [sys.executable, "-m", "celery", "-A", "chains", "worker", "--pool", pool, "--concurrency", concurrency]
    command += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    folder = Path(__file__).parent
    workers = [subprocess.Popen([*command, "-Q", name, "-n", name], cwd=folder, stdout=sys.stderr) for name in QUEUES]
    try:
        seconds_for(WARM_UP)
        print(count / seconds_for(count))
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.wait()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3])
