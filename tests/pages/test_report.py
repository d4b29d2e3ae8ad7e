import base64
import re
from xml.etree import ElementTree

from p2a_plugin.evaluation.tables import Table


def test_the_page_is_self_contained_and_phones_stay_text(finished):
    page = (finished.experiment / "report.html").read_text("utf-8")
    assert "&lt;s&gt;$" in page and "<s>" not in page
    assert "imulated" not in page and "0.868" not in page
    assert f"{finished.json('test/scores.json')['rmse_mm']:.3f}" in page

    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith("data:image/svg+xml;base64,") for link in links)
    images = [ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in links]
    texts = {text.strip() for image in images for text in image.itertext()}
    assert {"<s>$", "validation", "phone mean", "reference", "lip_y (mm)"} <= texts


def test_names_stay_text_in_markdown():
    table = Table("t", ["name", "mm"], [["a|<b>_", "1"], ["lip_x", "2"]])
    assert table.as_markdown().splitlines()[-2:] == [r"|a\|\<b\>\_|1|", "|lip_x|2|"]
