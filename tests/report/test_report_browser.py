"""The report in Chromium, opened from disk."""

from itertools import combinations

import pytest
import yaml
from msgspec.structs import replace

from harness.core.model import DeviceInfo, Verdict, Work
from harness.report import names
from harness.report.folder import write_folder
from harness.workspace.folder import Workspace
from harness.workspace.standings import Standings
from tests.browsing import MARKUP, PHONE, chromium, cut_off, each, visit
from tests.report.test_report import TASK_PAGE, build, committed_files, record
from tests.support import REPOSITORY, make_run


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_folder(folder, committed_files())
    return folder


def overprinted(browser):
    found = []
    box = "(b => [t.textContent, b.left, b.right, b.top + 2, b.bottom - 2])(t.getBoundingClientRect())"
    for labels in each(browser, ".plot", f"[...e.querySelectorAll('text')].map(t => {box})"):
        pairs = combinations(labels, 2)
        found += [
            (a[0], b[0]) for a, b in pairs if a[1] < b[2] and b[1] < a[2] and a[3] < b[4] and b[3] < a[4]
        ]
    return found


def test_the_boards_agree_with_the_ranking_and_lead_to_plots_and_sources(browser, committed):
    boards = Standings(Workspace(REPOSITORY), pytest.fail).boards()
    entries = [entry for board in sorted(boards, key=lambda b: b.stale) for entry in board.entries]
    visit(browser, committed / "index.html")
    assert entries and each(browser, ".board a.name") == [entry.run.submission for entry in entries]
    assert [int(rank.lstrip("=")) for rank in each(browser, ".rank")] == [e.rank for e in entries]
    scores = [float(score) for score in each(browser, ".time b")]
    assert scores == pytest.approx([entry.score.median_us for entry in entries], rel=1e-3)

    browser.find_element("link text", "row_scan").click()  # grayscale's rungs tie, so its record never falls
    assert {"Throughput against size", "hardware peak", "The record over time"} <= {*each(browser, "text")}
    browser.back()
    browser.find_element("link text", "grayscale").click()
    browser.find_element("link text", "cuda_float4").click()
    assert "size=16384" in each(browser, "td.case")
    assert "def custom_kernel" in browser.find_element("id", "source").text
    assert len(set(each(browser, ".source span", "getComputedStyle(e).color"))) >= 5
    browser.find_element("link text", "torch_compile").click()
    assert each(browser, "h1") == ["cuda_float4 and torch_compile"] and each(browser, ".diff .added")
    browser.find_element("css selector", "a.author").click()
    assert len(each(browser, ".sent tbody tr")) == len(committed_files().runs)


def test_a_table_that_is_too_wide_keeps_its_row_names_in_view(browser, site):
    run = make_run("wide", 10)
    record(site, "wide", 10, cases=tuple(replace(run.cases[0], args={"size": n}) for n in range(20)))
    write_folder(site.root / "report", build(site.root))
    visit(browser, site.root / "report" / TASK_PAGE, 800)
    before = each(browser, ".times td.who", "e.getBoundingClientRect().left")
    assert each(browser, ".times", "(e.parentNode.scrollLeft = 300, e.parentNode.scrollLeft)") == [300]
    assert each(browser, ".times td.who", "e.getBoundingClientRect().left") == before


def test_every_kind_of_page_fits_a_phone_and_has_no_dead_link(browser, committed):
    kinds = ["index.html", "variants.html", "authors.html", "enter.html", "author-*", "pair-lane64-*"]
    kinds += ["submission-dgemm-ptx*", "submission-lane64-compiled*"]
    for page in [*committed.glob("task-*"), *(min(committed.glob(kind)) for kind in kinds)]:
        visit(browser, page, PHONE)
        assert cut_off(browser) == overprinted(browser) == [], page.name
        assert all(each(browser, "td.gain", "e.offsetWidth")), page.name
        for link in set(each(browser, "a", "e.getAttribute('href')")):
            name, _, anchor = link.partition("#")
            name = page.name if link.startswith(("#", "data:")) else name
            assert (committed / name).is_file()
            assert not anchor or f'id="{anchor}"' in (committed / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(("pattern", "ground"), [("task-grayscale-*", ".card"), ("throughput-*", ".paper")])
def test_pages_and_standalone_plots_follow_light_and_dark(browser, committed, pattern, ground):
    def brightness(selector, part):
        return sum(map(int, each(browser, selector, f"getComputedStyle(e).{part}.match(/\\d+/g)")[0])) / 765

    for scheme, sign in (("light", 1), ("dark", -1)):
        visit(browser, min(committed.glob(pattern)), scheme=scheme)
        behind = brightness(ground, "fill" if ground == ".paper" else "backgroundColor")
        assert sign * (behind - brightness("text.title", "fill")) > 0.7


def test_markup_in_a_name_an_author_a_source_and_an_error_is_shown_as_text(browser, site):
    name, author, error, code = (f"{what}{MARKUP}" for what in ("name", "author", "error", "# code"))
    site.edit_task(description=MARKUP)
    work = Work(items=5, item_name=MARKUP, light_us=1)
    case = replace(make_run(name, 10).cases[0], args={MARKUP: "\x1b\u202e"}, work=work)
    ranked = {
        "author": author,
        "cases": (case, replace(case, args={"size": 9})),
        "device": DeviceInfo(name=MARKUP, kind="cuda", method=MARKUP),
    }
    record(site, name, 10, 0, **ranked)
    failed = {"author": author, "verdict": Verdict.RUNTIME_ERROR}
    files = {"submission.py": code.encode(), "<img src=x>.txt": code.encode()}
    record(site, name, None, 1, files, message=f"{error}\nFull log: /var/cache/log.txt", **failed)
    record(
        site, "rival", 30, -1, {"submission.py": code.encode()}, **ranked
    )  # so that the record has a history
    record(site, "rival", 20, 2, {"submission.py": code.encode()}, **ranked)
    site.write("competition.yaml", yaml.safe_dump({"title": f"title{MARKUP}", "description": MARKUP}))
    folder = site.root / "report"
    write_folder(folder, build(site.root))

    expected = {
        "index.html": [name, author],
        "variants.html": [name, author],
        "authors.html": [name, author],
        "enter.html": [f"title{MARKUP}"],
        names.author_page(author): [name, author],
        next(folder.glob("pair-*")).name: [name, author, f"-{code}"],
        TASK_PAGE: [name, author, error],
        names.version_page("grayscale", name, 1): [name, author, "\\x1b\\u202e"],
        names.version_page("grayscale", name, 2): [name, author, error, f"+{code}", "<img src=x>.txt"],
    } | {plot.name: ["name</title></pre><scr"] for plot in folder.glob("*.svg")}
    assert len(expected) == 12
    for page, texts in expected.items():
        visit(browser, folder / page, PHONE)
        assert each(browser, "script, img, parsererror, [onerror]") == [] and browser.title != "ran"
        (shown,) = each(browser, ":root", "e.innerText ?? e.textContent")
        assert all(text in shown for text in texts) and "/var/cache" not in shown, page
        assert page.endswith(".svg") or not cut_off(browser), page
    visit(browser, folder / names.version_page("grayscale", name, 2))
    assert each(browser, ".source") == [code, code]


def test_the_policy_stops_a_script_that_got_into_a_page(browser, committed, tmp_path):
    page = tmp_path / "index.html"
    page.write_bytes((committed / "index.html").read_bytes() + b"<script>document.title='ran'</script>")
    browser.get(page.as_uri())
    assert browser.title != "ran" and "Content Security Policy" in browser.get_log("browser")[0]["message"]
