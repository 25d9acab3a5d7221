"""Requests to servers that a test has started on loopback."""

from urllib.request import ProxyHandler, build_opener

_DIRECT = build_opener(ProxyHandler({}))


def fetch(url):
    with _DIRECT.open(url, timeout=20) as response:
        return response.read().decode()
