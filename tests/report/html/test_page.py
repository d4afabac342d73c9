"""The page as a real browser lays it out, and the commands that write it."""

import html
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import pytest
from typer.testing import CliRunner

from regfuse.cli.main import app
from regfuse.explanation.explainer import illustrate_source
from regfuse.passes.result import BitField, PackedWord
from regfuse.report.html.packed_words import add_words
from regfuse.report.html.page import page, write_page
from regfuse.search.options import checked_options
from tests.explanation.sources import cuda, printed
from tests.helpers.examples import IR, deck_kernel, module
from tests.search.test_tuning import launch, tune  # noqa: F401

MARKUP = "</td><script>document.title=1</script><img src=x>[red]&amp;\x1b[2J\u202e"
AS_TEXT = r"</td><script>document.title=1</script><img src=x>[red]&amp;\x1b[2J\u202e"
FILE = "<i>[bold]&.cu"


@pytest.fixture(scope="module")
def explanation(explain, tmp_path_factory):
    """lane_state, with markup in its file's name and on every line."""
    source = "\n".join(f"{line} // {MARKUP}" for line in (IR / "lane_state.cu").read_text().splitlines()[2:])
    path = cuda(tmp_path_factory.mktemp("source"), source, "-O3", "-g", "-w", name=FILE)
    return explain(path, effort="low")


@pytest.fixture(scope="module", params=["light", "dark"])
def seen(request, explanation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (kernel,) = explanation.kernels
    renamed = replace(explanation, kernels=(replace(kernel, source_name=MARKUP),))
    write_page(folder / "page.html", [renamed])
    harness = Path(shutil.copy(Path(__file__).with_name("harness.html"), folder))
    command = [
        shutil.which("chromium-headless-shell") or "chromium",
        *("--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={folder}/profile"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        f"--blink-settings=preferredColorScheme={int(request.param == 'light')}",
        *("--allow-file-access-from-files", "--dump-dom", harness.as_uri()),
    ]
    dom = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r'<pre id="seen">(.+?)</pre>', dom, re.DOTALL)[1])) | {
        "scheme": request.param
    }


def channels(colour):
    return [*map(float, re.findall(r"[\d.]+", colour)), 1.0][:4]


def test_the_page_loads_nothing_and_keeps_names_and_source_as_text(seen):
    assert seen["loaded"] == [] and seen["title"] == "regfuse: k.ll"
    assert {"script", "img", "i", "link", "iframe"}.isdisjoint(seen["tags"])
    assert seen["text"].startswith(AS_TEXT) and f"{FILE}:" in seen["text"]
    assert sum(line["text"].endswith(AS_TEXT) for line in seen["lines"]) > 10
    assert seen["overflow"] <= 0


def test_the_page_follows_the_colour_scheme(seen):
    ink, paper = (sum(channels(seen[name])[:3]) / 3 for name in ("ink", "paper"))
    assert (paper - ink if seen["scheme"] == "light" else ink - paper) > 180


def test_fuller_lines_are_shaded_more(seen, explanation):
    lines = sorted(seen["lines"], key=lambda line: line["registers"])
    shades = [channels(line["shade"])[3] for line in lines]
    assert shades == sorted(shades) and shades[0] == 0 and shades[-1] > 0.4
    assert lines[-1]["registers"] == explanation.kernels[0].peak.estimated_registers


def test_before_and_after_stand_on_the_staircase(seen):
    before, after = seen["marks"]["before"], seen["marks"]["after"]
    assert before["isOnSteps"] and after["isOnSteps"]
    assert after["x"] < before["x"] and after["y"] < before["y"]


def test_each_field_is_drawn_on_its_bits(seen):
    assert seen["words"] == [[{"name": "count", "offset": 4 * n, "bits": 4} for n in range(8)]] * 3


def test_the_candidates_are_listed_and_the_chosen_one_marked(seen, explanation):
    best = explanation.kernels[0].suggestions[0]
    original, *candidates = seen["candidates"]
    assert original[1] == str(best.before.registers) and len(candidates) == 2
    assert [(row[0][:4], row[1]) for row in candidates if row[-1] == "chosen"] == [
        ("pack", str(best.after.registers))
    ]


def test_fields_that_take_turns_get_a_row_each():
    fields = BitField("a", 0, 4, ""), BitField("b", 2, 4, ""), BitField("c", 4, 4, "")
    add_words(parent := Element("div"), [PackedWord("", 32, fields)])
    areas = [span.get("style") for span in parent.iter("span") if span.get("style")]
    assert [area.split()[1] for area in areas] == ["2", "3", "2"]


def test_a_terminal_gets_names_and_source_as_text(explanation):
    (kernel,) = explanation.kernels
    text = printed(replace(explanation, kernels=(replace(kernel, source_name=MARKUP),)), force_terminal=True)
    assert AS_TEXT in text and f"{FILE}:" in text and "// </td><script>" in text
    assert "\x1b[2J" not in text and "\u202e" not in text


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("deck.ll").write_text(module(deck_kernel()))
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_explain_prints_json_alone_and_writes_only_the_page(run, tmp_path):
    result = run("explain", "deck.ll", "--json", "--html", "deck.html", "--block", "32,4", "--effort", "low")
    (kernel,) = json.loads(result.stdout)["kernels"]
    assert (result.exit_code, kernel["block_threads"], kernel["arrays"][0]["name"]) == (0, 128, "%cells")
    assert kernel["suggestions"][0]["command"] == "regfuse optimize deck.ll --block=32,4 --effort=low"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deck.html", "deck.ll"]


def test_the_command_that_is_advised_gives_the_figures_that_were_promised(run):
    Path("k.cu").write_text((IR / "dense_layer.cu").read_text().replace("845", "SIZE"))
    flags = f"-I{IR}", "-D", "SIZE=845", "--arch=sm_90", "--effort=low", "--json"
    (advice,) = json.loads(run("explain", "k.cu", *flags).stdout)["kernels"][0]["suggestions"]
    (file,) = json.loads(run(*shlex.split(advice["command"])[1:], "--json").stdout)["files"]
    assert (
        file["kernels"][0]["after"]["registers"]
        == advice["after"]["registers"]
        < advice["before"]["registers"]
    )


def test_the_page_of_optimize_shows_the_original(run):
    result = run("optimize", "deck.ll", "-o", "out.ll", "--html", "deck.html", "--effort", "low")
    assert result.exit_code == 0 and result.stdout.endswith("wrote deck.html\n")
    text = Path("deck.html").read_text()
    assert "%cells (64 bytes, holding 0..15) is in local memory" in text and "64 to 0 bytes of stack" in text


@pytest.mark.parametrize("verb", ["explain", "optimize"])
@pytest.mark.parametrize(("name", "message"), [("deck.ll", "End it in .html"), ("no/k.html", "no folder")])
def test_a_bad_name_for_the_page_is_refused_before_any_work(run, tmp_path, verb, name, message):
    result = run(verb, "deck.ll", "--html", name)
    assert result.exit_code == 2 and message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["deck.ll"]
    assert Path("deck.ll").read_text() == module(deck_kernel())


def test_the_page_of_a_tuning_has_each_candidate_s_speed(tune, workers):  # noqa: F811
    tuned = tune(lambda *_: 0.5).optimized
    text = page([illustrate_source(workers, module(deck_kernel()), checked_options(), tuned.kernels, None)])
    assert text.count("<td>chosen, 2.00x</td>") == 1
