"""Fit on Dask workers that have a network namespace each, over links with added delay.

It needs Linux, root and iproute2. Each namespace has one TUN device, and a relay carries the
packets between them, so the kernel need not have netem. Nothing is joined to the host's network.
"""

import argparse
import asyncio
import fcntl
import logging
import multiprocessing
import os
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from multiprocessing.sharedctypes import RawValue
from typing import Any

from benchmarks.report import markdown

# From linux/if_tun.h: the request that makes a device, and the flags for bare IP packets.
TUNSETIFF, TUN_FLAGS = 0x400454CA, 0x1001
# Long packets keep the relay's own time small.
MTU = 65_000
#: Where an IPv4 packet has its destination.
DESTINATION = slice(16, 20)


def ip(*arguments: object) -> None:
    subprocess.run(["ip", *map(str, arguments)], check=True)


def address_of(host: int) -> str:
    """In a range that is reserved for benchmarks."""
    return f"198.18.0.{host + 1}"


def open_device(host: int, namespace: str) -> int:
    """Give the namespace its link, and return the file that is the link's other end."""
    device, name = os.open("/dev/net/tun", os.O_RDWR), f"link{host}"
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), TUN_FLAGS))
    ip("link", "set", "dev", name, "netns", namespace)
    ip("-n", namespace, "address", "add", f"{address_of(host)}/24", "dev", name)
    ip("-n", namespace, "link", "set", "dev", name, "mtu", MTU, "up")
    ip("-n", namespace, "link", "set", "dev", "lo", "up")
    return device


def relay(devices: list[int], delay: Any) -> None:
    """Pass packets on, those between two workers after `delay.value` seconds."""
    loop = asyncio.new_event_loop()
    by_address = {socket.inet_aton(address_of(host)): each for host, each in enumerate(devices)}

    def forward(source: int) -> None:
        packet = os.read(source, MTU)
        if target := by_address.get(packet[DESTINATION]):
            seconds = 0 if devices[0] in (source, target) else delay.value
            loop.call_later(seconds, os.write, target, packet)

    for device in devices:
        loop.add_reader(device, forward, device)
    loop.run_forever()


def measure(options: argparse.Namespace) -> None:
    """Runs in the first namespace, which has the scheduler, the client and the relay."""
    delay = RawValue("d")
    devices = [open_device(*each) for each in enumerate(options.namespaces)]
    multiprocessing.get_context("fork").Process(
        target=relay, args=(devices, delay), daemon=True
    ).start()

    from distributed import Client, LocalCluster

    from benchmarks import synthetic
    from benchmarks.cluster import dask_estimator, scatter_evenly
    from benchmarks.libraries import EQUAL_SETTINGS, OURS

    data, rows = synthetic.dense(options.rows, 28), []
    settings = EQUAL_SETTINGS | {"max_iter": options.rounds, "n_jobs": 1}
    model = dask_estimator(OURS, data, settings)
    expected = model.to_local().fit(data.X, data.y).predict_proba(data.X)
    quiet: dict = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    quiet["silence_logs"] = logging.CRITICAL
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, host=address_of(0), **quiet))
        client = stack.enter_context(Client(cluster))
        for host, namespace in list(enumerate(options.namespaces))[1:]:
            command = f"worker {cluster.scheduler_address} --host {address_of(host)} --nthreads 1"
            flags = "--no-nanny", "--no-dashboard"
            worker = subprocess.Popen(
                [*python_in(namespace), "-m", "dask", *command.split(), *flags],
                stderr=subprocess.DEVNULL,
            )
            stack.callback(worker.wait)
            stack.callback(worker.terminate)
        client.wait_for_workers(options.workers, timeout=120)
        X, y = scatter_evenly(client, data.X), scatter_evenly(client, data.y)
        model.set_params(max_iter=1).fit(X, y)  # Imports are paid once, so they are not timed.
        for milliseconds in options.delays:
            delay.value, start = milliseconds / 1000, time.perf_counter()
            model.set_params(max_iter=options.rounds).fit(X, y)
            seconds = time.perf_counter() - start
            is_same = (model.predict_proba(data.X) == expected).all()
            rows.append([f"{milliseconds:g}", f"{seconds:.2f}", "yes" if is_same else "**no**"])
    print(markdown(["Delay one way, ms", "Seconds", "Same model as on one machine"], rows))


def python_in(namespace: str) -> list[str]:
    return ["ip", "netns", "exec", namespace, sys.executable]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--delays", type=float, nargs="+", default=[0, 2, 10], help="in ms")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--namespaces", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.namespaces:
        return measure(options)
    names = [f"gbdt-{os.getpid()}-{host}" for host in range(options.workers + 1)]
    with ExitStack() as stack:
        for name in names:
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
        again = ["-m", "benchmarks.cluster_network", *sys.argv[1:], "--namespaces", *names]
        subprocess.run([*python_in(names[0]), *again], check=True)


if __name__ == "__main__":
    main()
