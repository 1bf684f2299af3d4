"""Serving the page with the real command, and finding its parts as a reader would."""

import json
from contextlib import contextmanager

from support.command import finish, start_iterant


@contextmanager
def served(command, *flags, home, port=0, **variables):
    """The page's address. The config, if any, is the one in `home`."""
    variables |= {"ITERANT_HOME": str(home), "ITERANT_STORE": ""}
    process = start_iterant(command, "--port", port, "--json", *flags, cwd=home, **variables)
    try:
        line = process.stdout.readline()
        assert b'"url"' in line, line + process.stderr.read()
        yield f"{json.loads(line)['url']}/ui/"
    finally:
        process.terminate()
        finish(process)


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def status(page):
    return page.get_by_role("status")


def listed(page):
    return page.get_by_role("navigation", name="Runs", exact=True).get_by_role("listitem")


def open_tab(page, name):
    link = page.get_by_role("link", name=name)
    link.click()
    link.and_(page.locator("[aria-current]")).wait_for()
