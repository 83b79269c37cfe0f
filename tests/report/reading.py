"""Reading a page's HTML without a browser."""

import html
import re


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def table(page, name):
    """The text of each cell, by row."""
    body = re.search(rf'<table id="{name}".*?</table>', page, re.DOTALL).group()
    rows = re.findall(r"<tr.*?>(.*?)</tr>", body)
    return [
        [html.unescape(re.sub("<.*?>", "", c)) for c in re.findall(r"<t[dh].*?</t[dh]>", row)]
        for row in rows
    ]


def prose(page):
    return html.unescape(
        re.sub(r"<style>.*?</style>|<script.*?</script>|<.*?>", " ", page, flags=re.DOTALL)
    )
