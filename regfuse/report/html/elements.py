"""Adds elements to a page. Everything enters as an element's text or attribute, so it is always escaped."""

from xml.etree.ElementTree import Element, SubElement

from regfuse.report.terminal import plain


def add(parent: Element, tag: str, text: object = "", kind: str = "", **attributes: object) -> Element:
    """`kind` is the class. Characters that don't print, such as those that reorder text, are spelled out."""
    named = {name.replace("_", "-"): plain(str(value)).plain for name, value in attributes.items()}
    element = SubElement(parent, tag, named | ({"class": kind} if kind else {}))
    element.text = plain(str(text)).plain
    return element
