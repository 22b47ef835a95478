"""`--distribute`: each batch is split between several GPUs, and machines, on tf.distribute.

Every machine keeps one copy of the weights, and makes the same update from the summed gradients.
The chief alone has the data, the lock and the checkpoints. It sends the others the model's shape,
its state, and then each batch, so they need no files but a pretrained base.
"""

import io
import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np

from tensorbro.console import counted, say
from tensorbro.dataset.batches import Outline
from tensorbro.dataset.rows import Batch
from tensorbro.errors import UserError
from tensorbro.graph import runtime
from tensorbro.graph.runtime import tf, v1
from tensorbro.graph.shards import Compute, Feed, Shards, placeholders
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Special

MISSED_BEATS = 3  # looks, a second apart, after which a silent machine counts as lost
_LOST = "Lost touch with another machine. Start them all again, to resume from the last checkpoint."
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Cluster:
    """The machines in TF_CONFIG, the chief first; or just this one."""

    def __init__(self) -> None:
        try:
            self.resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            self.spec = self.resolver.cluster_spec()
            jobs = [job for job in ("chief", "worker") if job in self.spec.jobs]
            self.tasks = [(job, index) for job in jobs for index in self.spec.task_indices(job)]
            own = (self.resolver.task_type, self.resolver.task_id)
            self.rank = self.tasks.index(own) if self.spec.jobs else 0
        except (ValueError, TypeError, AttributeError, KeyError):
            raise UserError(
                f"TF_CONFIG must name this machine in its cluster, like: {_EXAMPLE}"
            ) from None
        self.size = max(1, len(self.tasks))
        self.prefix = self.device(self.rank) if self.size > 1 else ""

    def device(self, rank: int) -> str:
        return "/job:{}/task:{}".format(*self.tasks[rank])


def is_chief() -> bool:
    return Cluster().rank == 0


class Replicas(Shards):
    """A shard on each device. Scoring and decoding stay on this machine's first."""

    def __init__(self, cpus: int) -> None:
        self.cluster, self.count = Cluster(), 1
        kind, self.local = ("GPU", len(runtime.gpus())) if runtime.gpus() else ("CPU", cpus)
        options = runtime.session_options(runtime.cores(), use_gpu=True)
        options.device_count["CPU"] = cpus
        graph, target = tf.Graph(), ""
        with graph.as_default():
            if self.cluster.size == 1:
                devices = [f"/device:{kind}:{index}" for index in range(self.local)]
                self.strategy = tf.distribute.MirroredStrategy(
                    devices, tf.distribute.ReductionToOneDevice()
                )
            else:
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy(self.cluster.resolver)
                self.local = len(self.strategy.extended.worker_devices)
                options = self.strategy.update_config_proto(options)
                options.graph_options.rewrite_options.disable_meta_optimizer = True
                options.device_filters.append(self.cluster.device(0))
                target = self._serve(options)
        self.session = v1.Session(target, graph, options)

    def _serve(self, options: Any) -> str:
        job, index = self.cluster.tasks[self.cluster.rank]
        try:
            self._server = tf.distribute.Server(self.cluster.spec, job, index, "grpc", options)
        except tf.errors.OpError:
            address = self.cluster.spec.task_address(job, index)
            raise UserError(
                f"Cannot listen on {address}, which TF_CONFIG gives this machine."
            ) from None
        return self._server.target

    def placing(self) -> AbstractContextManager[Any]:
        return tf.device(self.cluster.prefix or None)

    def gather(self, compute: Compute) -> list[Any]:
        """One result, summed over every replica. A gradient of some rows stays one."""
        self._per_replica = [placeholders() for _ in range(self.local)]
        first = self.cluster.rank * self.local

        def replica() -> Any:
            number = tf.get_static_value(
                tf.distribute.get_replica_context().replica_id_in_sync_group
            )
            loss, gradients = compute(*self._per_replica[int(number) % self.local])
            return loss, [tf.IndexedSlices(*g) if len(g) > 1 else g[0] for g in gradients]

        def total(parts: Any) -> Any:
            found = self.strategy.reduce("SUM", parts, axis=None)
            return [found.values, found.indices] if isinstance(found, tf.IndexedSlices) else [found]

        self._own = slice(first, first + self.local)
        loss, gradients = self.strategy.run(replica)
        return [(total(loss)[0], [total(gradient) for gradient in gradients])]

    def run_gathered(self, fetches: Any, batch: Batch, seed: int, step: int, common: Feed) -> Any:
        parts = self._inputs_for(batch, self.cluster.size * self.local, seed, step)[self._own]
        feed = dict(
            zip(
                tf.nest.flatten(self._per_replica), (v for part in parts for v in part), strict=True
            )
        )
        return self.session.run(fetches, feed | common)

    def _run_each(self, fetches: Any, feeds: Any) -> list[Any]:
        return [self.session.run(fetches[0], feeds[0])]


class _Post:
    """A queue on the chief for each other machine."""

    def __init__(self, replicas: Replicas) -> None:
        self.session, cluster = replicas.session, replicas.cluster
        with self.session.graph.as_default(), tf.device(f"{cluster.device(0)}/device:CPU:0"):
            queues = [
                tf.queue.FIFOQueue(1, tf.string, shared_name=f"to_{rank}")
                for rank in range(1, cluster.size)
            ]
            self._message = v1.placeholder(tf.string, [])
            self._send = tf.group([queue.enqueue(self._message) for queue in queues])
            self._receive = queues[cluster.rank - 1].dequeue()

    def send(self, *arrays: Any, seconds: float = 0) -> None:
        message = io.BytesIO()
        np.savez(message, *arrays)
        options = v1.RunOptions(timeout_in_ms=int(seconds * 1000))
        self.session.run(self._send, {self._message: message.getvalue()}, options)

    def receive(self) -> list[np.ndarray]:
        return list(np.load(io.BytesIO(self.session.run(self._receive))).values())


def _state(replicas: Replicas) -> list[Any]:
    return replicas.session.graph.get_collection(v1.GraphKeys.GLOBAL_VARIABLES)


def _watch(cluster: Cluster, ranks: Iterable[int], done: threading.Event) -> None:
    """Ends this process when another machine goes, as a collective op would wait for ever."""

    def watch(address: str) -> None:
        host, _, port = address.rpartition(":")
        missed, has_answered = 0, False
        while not done.wait(1 if has_answered else 0.1):
            try:
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
                missed, has_answered = 0, True
            except OSError:
                missed += has_answered
            if missed == MISSED_BEATS:
                say(_LOST)
                os._exit(1)

    for rank in ranks:
        address = cluster.spec.task_address(*cluster.tasks[rank])
        threading.Thread(target=watch, args=[address], daemon=True).start()


class Leader(Replicas):
    """The chief's shards. Each step that they take, the other machines take too."""

    def __init__(self, settings: Settings, outline: Outline, seed: int) -> None:
        super().__init__(settings.CPU_REPLICAS)
        machines = self.cluster.size
        say(f"Replicas: {machines * self.local}, on {counted(machines, 'machine')}.")
        self._post = _Post(self) if machines > 1 else None
        self._has_shared, self._done = False, threading.Event()
        _watch(self.cluster, range(1, machines), self._done)
        if self._post:
            self._post.send(json.dumps([settings.values, seed, self.local]), *outline)

    def run_gathered(self, fetches: Any, batch: Batch, seed: int, step: int, common: Feed) -> Any:
        if not self._post:
            return super().run_gathered(fetches, batch, seed, step, common)
        try:
            if not self._has_shared:  # only now is any checkpoint restored
                say("Waiting for the other machines ...")
                for variable in _state(self):
                    self._post.send(self.session.run(variable))
                self._has_shared = True
            by_name = {tensor.op.name: value for tensor, value in common.items()}
            self._post.send(*batch, step, by_name["schedule"])
            return super().run_gathered(fetches, batch, seed, step, common)
        except tf.errors.OpError:
            raise UserError(_LOST) from None

    def close(self) -> None:
        self._done.set()
        if self._post:
            for _ in range(2):  # the second fits once the first has been taken
                with suppress(tf.errors.OpError):
                    self._post.send(seconds=10)


def follow(
    model_class: Callable[[Settings], Any], run_step: Callable[[Any, Batch, int, float], object]
) -> int:
    """What every machine but the chief does."""
    say("Waiting for the chief ...")
    replicas = Replicas(cpus=1)
    post = _Post(replicas)
    _watch(replicas.cluster, [0], threading.Event())
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # it has nothing to save
    try:
        plan, special, counts, voiced, batch_tokens = post.receive()
        outline = Outline(Special(*special.tolist()), counts, bool(voiced), float(batch_tokens))
        values, seed, devices = json.loads(str(plan))
        if devices != replicas.local:
            raise UserError(
                f"The chief has {devices} GPUs, and this machine {replicas.local}. They must match."
            )
        settings = Settings(values)
        model = model_class(settings)(settings, outline, False, seed, replicas)
        model.build_graph()
        for variable in _state(replicas):
            model.assign(variable, *post.receive())
        say("Training with the chief.")
        while message := post.receive():
            prompts, replies, pad, bucket, step, schedule = message
            run_step(
                model, Batch(prompts, replies, int(pad), int(bucket)), int(step), float(schedule)
            )
    except tf.errors.OpError:
        raise UserError(_LOST) from None
    say("The chief has finished.")
    return 0
