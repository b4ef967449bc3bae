"""The part of a live session that its outputs report to."""

from tests.daemon.server.serving import wait_until


class Reports:
    def __init__(self):
        self.reports = []

    def report(self, code, message):
        self.reports.append((code, message))

    def until(self, code, times=1):
        wait_until(lambda: [each for each, _ in self.reports].count(code) >= times)
