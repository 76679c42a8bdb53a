"""The page, in Chromium. No test rests on which type the model names."""

import csv
import hashlib
import json
import os
import re
import shlex
import shutil
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from cupdask.cli.main import main
from cupdask.web.page import EXAMPLES
from tests.readers import lab_layouts as labs
from tests.web.server import by_command, nearly, written_records

expect.set_options(timeout=60_000)

PASTE = """(field, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""
DROP = """(view, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    view.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def tab():
    """The tests share one, since each new tab starts a process. The page keeps nothing from one visit to the next."""
    program = os.environ.get("CUPDASK_BROWSER") or shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not on the PATH, and CUPDASK_BROWSER names no other")
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-software-rasterizer"]
        yield playwright.chromium.launch(executable_path=shutil.which(program), args=options).new_page()


@pytest.fixture
def page(tab, server):
    """The page. Afterwards, it must have broken no policy, and have asked for nothing but the server's plain routes."""
    faults, asked = [], []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: "Failed to load" in message.text or faults.append(message.text))
    tab.on("request", lambda request: asked.append(request.url))
    tab.set_viewport_size({"width": 1366, "height": 768})
    tab.emulate_media(media="null")
    tab.goto(server.address)
    yield tab
    tab.unroute_all()
    assert not faults
    plain_route = re.compile(rf"{server.url}/(static/\w+\.\w+|page/\w+)?")
    assert [url for url in asked if not plain_route.fullmatch(url)] == [server.address]
    assert tab.evaluate("localStorage.length + sessionStorage.length") == 0


def verdict(page):
    return page.locator(".verdict:not(.fusion):visible")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def saved(page, name, folder):
    with page.expect_download() as download:
        button(page, name).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def saved_answer(page, folder):
    return json.loads(saved(page, "Save JSON", folder).read_text())


def printed_pages(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))


def with_example(page):
    button(page, next(iter(EXAMPLES))).click()
    expect(verdict(page)).to_be_visible()


def test_a_patient_is_entered_by_keyboard_alone_and_gets_the_commands_answer(page, tmp_path):
    def tab_to(target):
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"{target} cannot be reached")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    tab_to(page.get_by_label("Finding 1"))
    page.keyboard.type("stk1")
    press("ArrowDown", "Enter")
    page.keyboard.type("E199*\nERBB2 amplifcation")
    expect(page.locator(".reading span")).to_have_text(["STK11 E199*", "The word 'amplifcation' is not understood", ""])
    press("Tab", "Enter")
    expect(page.locator(".reading span").nth(1)).to_have_text("ERBB2 amplification")
    tab_to(page.get_by_label("Sex"))
    page.keyboard.type("F")
    tab_to(page.get_by_label("Biopsy site"))
    page.keyboard.type("liv")
    press("ArrowDown", "Enter")
    expect(page.get_by_text("Is that every finding?")).to_be_visible()
    expect(verdict(page)).to_have_count(0)
    press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Answer: ")
    tab_to(button(page, "Save JSON"))
    typed = {"finding": ["STK11 E199*", "ERBB2 amplification"], "sex": "F", "biopsy_site": "liver"}
    assert saved_answer(page, tmp_path)["records"] == nearly(by_command(tmp_path / "out", typed))


def test_pasted_lines_are_each_read_and_only_a_confirmed_list_is_answered(page):
    page.get_by_label("Finding 1").evaluate(PASTE, "KRAS\tG12C\r\n\r\nKRSA G12C\nPD-L1 50%\nno such thing\n")
    expect(page.locator(".reading span")).to_have_text(
        [
            "KRAS G12C",
            re.compile("no gene is named KRSA"),
            re.compile("Left out: a stain"),
            re.compile("not understood.*like"),
            "",
        ]
    )
    expect(button(page, "Use KRAS G12C")).to_be_visible()
    button(page, "The list is complete").click()
    expect(page.locator("#patient-problem")).to_contain_text("“no such thing” is not understood")
    page.get_by_label("Use no such thing").uncheck()
    expect(verdict(page)).to_be_visible()
    page.get_by_label("Finding 1").fill("BRAF V600E")
    expect(page.get_by_text("Is that every finding?")).to_be_visible()
    assert verdict(page).count() == 0


def test_an_unticked_finding_is_left_out_and_the_saved_command_gives_the_same_page(page, tmp_path, monkeypatch):
    with_example(page)
    page.get_by_label("Use KRAS G12C").uncheck()
    expect(page.locator(".report .omitted")).to_contain_text("Left out on purpose: KRAS G12C")
    answer, html = saved_answer(page, tmp_path), saved(page, "Save HTML", tmp_path).read_text()
    assert "KRAS G12C" not in json.dumps(answer)
    assert printed_pages(page) == 1
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(answer["command"])[1:]) == 0
    assert answer["records"] == nearly(written_records(tmp_path / "result"))
    written = (tmp_path / "result/reports/MADE-UP-1.html").read_text()
    assert re.search('<section class="verdict.*<footer>', written, re.S)[0] in html


def test_an_answer_that_comes_late_is_never_shown(page):
    with_example(page)
    held = []
    page.route("**/page/report", lambda route: held.append(route), times=1)
    with page.expect_request("**/page/report"):
        page.get_by_label("Age", exact=True).fill("30")
    assert verdict(page).count() == 0
    expect(button(page, "Print")).to_be_disabled()
    expect(page.get_by_text("Working out the answer")).to_be_visible()
    page.get_by_label("Age", exact=True).fill("80")
    expect(page.locator(".facts").first).to_contain_text("Age 80")
    held[0].continue_()
    page.wait_for_timeout(400)
    expect(page.locator(".facts").first).to_contain_text("Age 80")


def test_an_error_names_its_field_and_keeps_what_was_typed(page):
    with_example(page)
    age = page.get_by_label("Age", exact=True)
    age.fill("old")
    expect(page.locator("#patient-problem")).to_contain_text("Age 'old' is not a number")
    expect(age).to_have_attribute("aria-invalid", "true")
    page.route("**/page/report", lambda route: route.abort(), times=1)
    age.fill("70")
    expect(page.locator("#patient-problem")).to_contain_text("cannot be reached")
    expect(button(page, next(iter(EXAMPLES)))).to_be_disabled()
    button(page, "Try again").click()
    expect(page.locator(".facts").first).to_contain_text("Female")


def test_dropped_files_are_recognised_and_get_the_commands_answer(page, files, tmp_path):
    given = {option: files[option] for option in ("mutations", "segments", "fusions", "expression")}
    page.locator("#patient-view").evaluate(DROP, [[path.name, path.read_text()] for path in given.values()])
    assert saved_answer(page, tmp_path)["records"] == nearly(by_command(tmp_path / "out", given))
    assert printed_pages(page) == 1
    page.get_by_label("What tumour.seg holds").select_option("mutations")
    expect(page.locator("#patient-problem")).to_contain_text("tumour.seg")
    page.get_by_label("Remove tumour.seg").click()
    expect(verdict(page)).to_be_visible()
    page.set_input_files("#patient-files", {"name": "scan.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.4"})
    expect(page.locator(".files .unknown")).to_contain_text("is a PDF")
    expect(page.locator("#patient-problem")).to_have_text("Choose what scan.pdf holds, or remove it.")


def test_nothing_personal_is_saved_or_printed(page, files, tmp_path):
    page.set_input_files("#patient-files", files["lab_report"])
    page.get_by_label("Finding 1").evaluate(PASTE, f"BRCA2 S1982fs germline\nPD-L1 TPS 60% {labs.NAME}\n")
    button(page, "The list is complete").click()
    expect(page.locator("#patient-problem")).to_contain_text(labs.NAME)
    page.emulate_media(media="print")
    assert labs.NAME not in page.locator("body").inner_text()
    page.emulate_media(media="screen")
    page.get_by_label("Use PD-L1").uncheck()
    expect(page.locator("#command")).to_contain_text(files["lab_report"].name)
    texts = [saved(page, name, tmp_path).read_text() for name in ("Save HTML", "Save JSON")]
    page.emulate_media(media="print")
    texts += [page.locator("body").first.inner_text(), page.locator(".report body").inner_text()]
    assert not [word for word in (*labs.PERSONAL, "S1982") for text in texts if word in text]


def test_a_long_lab_report_prints_on_one_sheet(page):
    long = replace(labs.LUNG, mutations=labs.LUNG.mutations + labs.inherited_variants(60))
    page.locator("#patient-view").evaluate(DROP, [["report.xml", labs.foundation(long)]])
    expect(page.locator(".as-given")).to_contain_text("NF1 L1659V")
    assert "typed findings" not in page.locator(".report body").inner_text().lower()
    assert printed_pages(page) == 1


def test_users_text_stays_text(page):
    text = '<i style="color:red" id=mine>$&</body></i>'
    with_example(page)
    expect(page.get_by_label("Sample id")).to_have_accessible_description(re.compile("joins all the files"))
    page.get_by_label("Sample id").fill(text)
    expect(page.locator(".report h1")).to_have_text(text)
    page.get_by_label("Histology").fill(text)
    expect(page.locator("#patient-problem")).to_contain_text(text)
    assert page.locator("#mine").count() == 0


def test_a_weeks_cases_are_sorted_filtered_opened_and_downloaded(page, write, tmp_path):
    sheet = write("sheet.tsv", "sample sex", "P10 F", "P2 M", "=P3 F")
    rows = "P10 BRAF V600E", "P10 TERT promoter", "P2 KRAS G12D", "=P3 KRAS gibberish"
    findings = write("findings.tsv", "sample gene alteration", *rows)
    page.get_by_role("link", name="A week's cases").click()
    page.set_input_files("#week-files", [sheet, findings])
    button(page, "Answer for all").click()
    with zipfile.ZipFile(saved(page, "Download all", tmp_path)) as archive:
        archive.extractall(tmp_path / "saved")
    records = by_command(tmp_path / "out", {"samples": sheet, "findings": findings})
    assert written_records(tmp_path / "saved") == nearly(records)
    pages = [{path.name for path in (tmp_path / out / "reports").glob("*.html")} for out in ("saved", "out")]
    assert pages[0] == pages[1]
    assert "\n'=P3\t" in (tmp_path / "saved/predictions.tsv").read_text()

    samples = page.locator(".cases tbody button")
    expect(samples).to_have_text(["=P3", "P2", "P10"])
    page.get_by_role("button", name="Probability").click()
    records.sort(key=lambda record: -record["leading"][0]["probability"] if record["leading"] else 0)
    expect(samples).to_have_text([record["sample"] for record in records])
    samples.first.click()
    button(page, "Next").click()
    expect(page.locator(".report h1")).to_have_text(records[1]["sample"])
    assert printed_pages(page) == 1
    page.keyboard.press("Escape")
    expect(samples.nth(1)).to_be_focused()
    page.get_by_label("Show").select_option("Refused")
    expect(samples).to_have_text(["=P3"])
    page.get_by_label("Find", exact=True).fill("P10")
    expect(page.get_by_text("No sample matches")).to_be_visible()
    page.get_by_label("Remove sheet.tsv").click()
    expect(page.get_by_text("Many patients at once")).to_be_visible()


def test_the_browser_asks_before_answers_that_were_not_downloaded_are_lost(page, write, tmp_path):
    page.get_by_role("link", name="A week's cases").click()
    page.set_input_files("#week-files", write("findings.tsv", "sample gene alteration", "P2 KRAS G12D"))
    button(page, "Answer for all").click()
    expect(button(page, "Download all")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")
    saved(page, "Download all", tmp_path)
    page.reload()
    expect(page.get_by_text("Many patients at once")).to_be_visible()


def test_many_lab_reports_are_listed_by_their_files_on_the_screen_alone(page, tmp_path):
    reports = [[f"{labs.NAME}.xml", labs.foundation(labs.LUNG)], [f"{labs.RECORD}.json", labs.tempus_3(labs.LUNG)]]
    page.get_by_role("link", name="A week's cases").click()
    page.locator("#week-view").evaluate(DROP, [*reports, ["notes.txt", "Dear colleague"]])
    button(page, "Answer for all").click()
    expect(page.get_by_text("Choose what notes.txt holds")).to_be_visible()
    button(page, "Remove those that are not recognised").click()
    button(page, "Answer for all").click()
    with zipfile.ZipFile(saved(page, "Download all", tmp_path)) as archive:
        texts = [name + archive.read(name).decode() for name in archive.namelist()]
    assert set(page.locator(".cases tbody button").all_inner_texts()) == {name for name, _ in reports}
    key = saved(page, "Save the key, with file names", tmp_path).read_text("utf-8-sig")
    assert {row["alias"]: row["file"] for row in csv.DictReader(key.splitlines())} == {
        f"lab-{hashlib.sha256(text.encode()).hexdigest()[:12]}": name for name, text in reports
    }
    page.emulate_media(media="print")
    texts.append(page.locator("body").inner_text())
    page.emulate_media(media="screen")
    button(page, reports[0][0]).click()
    expect(page.locator("#opened")).to_have_text(reports[0][0])
    page.emulate_media(media="print")
    texts.append(page.locator("body").first.inner_text())
    assert not [word for word in labs.PERSONAL for text in texts if word in text]


def test_the_blank_sheet_is_read_and_a_lab_report_that_it_does_not_match_is_named_on_the_screen(page, tmp_path):
    page.get_by_role("link", name="A week's cases").click()
    sheet = saved(page, "Save a blank sheet", tmp_path).read_text()
    sheet += "S1,F,67,liver,adenocarcinoma,lung; colon\nS2,M,50,,,\n"
    reports = [["S1_report.xml", labs.foundation(labs.LUNG)], [f"{labs.NAME}_S3.json", labs.tempus_3(labs.LUNG)]]
    page.locator("#week-view").evaluate(DROP, [*reports, ["sheet.csv", sheet]])
    button(page, "Answer for all").click()
    expect(page.locator("#tally")).to_contain_text("1 refused")
    expect(page.get_by_text(f"Not used: {labs.NAME}_S3.json. Put one id")).to_be_visible()
    expect(page.locator("#key")).to_be_hidden()
    saved(page, "Download all", tmp_path)
    page.emulate_media(media="print")
    assert labs.NAME not in page.locator("body").inner_text()
    page.emulate_media(media="screen")
    button(page, "S1").click()
    expect(page.locator(".report header")).to_contain_text(
        re.compile("Age 67.*liver.*adenocarcinoma.*Colorectal", re.S)
    )


def test_each_view_fits_a_phone_and_names_its_controls(page, server):
    assert page.url == f"{server.url}/"
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    for name, example in EXAMPLES.items():
        button(page, name).click()
        expect(page.locator(".report h1")).to_have_text(example["sample"])
        expect(page.locator(".verdict.refused")).to_have_count(0)
    for name, words in ("A week's cases", "Many patients"), ("The model", "Glioma"), ("One patient", "Leading types"):
        page.get_by_role("link", name=name).click()
        expect(page.locator(".view:visible").get_by_text(words).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert not re.search(
            r"- (button|textbox|combobox|checkbox|link)(?! \")", page.locator("body").first.aria_snapshot()
        )
