"""Threads that share a cache should open one session for each host.

The check and the insertion are separate steps, so two threads can both open one.
"""

import sys
import threading


class Session:
    def __init__(self, host):
        self.host = host
        opened.append(host)


class Cache:
    def __init__(self):
        self.sessions = {}

    def get(self, host):
        if host not in self.sessions:
            self.sessions[host] = Session(host)
        return self.sessions[host]


def fetch_all(cache, hosts):
    for host in hosts:
        cache.get(host)


def main(cache):
    hosts = ["alpha", "beta", "gamma"]
    threads = [threading.Thread(target=fetch_all, args=(cache, hosts)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if len(opened) != len(hosts):
        sys.exit(f"opened {len(opened)} sessions for {len(hosts)} hosts")


opened = []

if __name__ == "__main__":
    main(Cache())
