"""Tweets with charts, where neither tells the label: a pair is check-worthy if they disagree."""

import json
import random
from pathlib import Path

from PIL import Image, ImageDraw

_VERBS = {True: ("rose", "climbed", "grew"), False: ("fell", "dropped", "shrank")}
_THINGS = ("Prices", "Wages", "Exports", "Rents", "Taxes", "Emissions", "Savings", "Harvests")
_PLACES = ("Avrel", "Hesk", "Dunmor", "Telvo", "Orsk Bay", "Quill")


def chart(rising: bool, draw: random.Random) -> Image.Image:
    """Eight uneven bars, in a random size and random colours."""
    width, height = draw.randint(120, 240), draw.randint(90, 180)
    paper, ink = (tuple(draw.randint(low, low + 70) for _ in "rgb") for low in (185, 20))
    image = Image.new("RGB", (width, height), paper)
    start, slope = draw.uniform(0.1, 0.3), draw.uniform(0.04, 0.08)
    for bar in range(8):
        share = start + slope * (bar if rising else 7 - bar) + draw.uniform(-0.08, 0.08)
        box = (bar / 8 * width, (1 - share) * height, (bar + 0.8) / 8 * width, height)
        ImageDraw.Draw(image).rectangle(box, ink)
    return image


def write_charts(out: Path, /, *, train: int = 2000, test: int = 500, seed: int = 0) -> None:
    """Write train.jsonl, test.jsonl and their pictures, in CheckThat!'s multimodal format."""
    draw = random.Random(seed)
    (out / "images").mkdir(parents=True, exist_ok=True)
    # No text occurs twice, so none is in both files.
    cases = [(t, p, y) for t in _THINGS for p in _PLACES for y in range(1900, 2020)]
    lines = []
    for number, (thing, place, year) in enumerate(draw.sample(cases, train + test)):
        said, shown, path = draw.random() < 0.5, draw.random() < 0.5, f"images/{number}.png"
        chart(shown, draw).save(out / path)
        text = f"{thing} in {place} {draw.choice(_VERBS[said])} after {year}, as this chart shows"
        row = {"tweet_id": str(number), "tweet_text": text, "ocr_text": "", "image_path": path}
        lines.append(json.dumps(row | {"class_label": "No" if said == shown else "Yes"}) + "\n")
    (out / "train.jsonl").write_text("".join(lines[:train]))
    (out / "test.jsonl").write_text("".join(lines[train:]))
